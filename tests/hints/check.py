"""Holds a user's code to pyright and mypy, as they come, against the installed hawk and eagle.

The examples, the Python of the README and of the manual, and `kernels.py` must have no error.
`mistakes.py` must have one on just the lines that say so. `.ci/run` runs this on the wheel.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
#: A comment that would hide an error, or loosen a checker.
SILENCER = re.compile(r"#\s*(type|pyright|mypy):")

#: These pages use Warp and Dask, whose own hints refuse what their manuals teach.
SKIPPED = "libraries.md", "migrating.md"

#: Where a checker finds an error: the file and the line.
Place = tuple[str, int]


def python_of(page: Path) -> str:
    """The page's blocks of Python as one script, each line where the page has it."""
    text, lines = page.read_text("utf-8"), []
    for block in re.finditer(r"^( *)```python\n(.*?)^\1```", text, re.M | re.S):
        lines += [""] * (text.count("\n", 0, block.start(2)) - len(lines))
        lines += textwrap.dedent(block[2]).splitlines()
    return "\n".join(lines)


def gather(folder: Path) -> None:
    """Copy the code to a folder where no setting of ours reaches it."""
    for path in [*ROOT.glob("examples/*.py"), HERE / "kernels.py", HERE / "mistakes.py"]:
        shutil.copy(path, folder)
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        if page.name not in SKIPPED and (code := python_of(page)):
            (folder / f"{page.stem}_md.py").write_text(code, "utf-8")
    (folder / "pyrightconfig.json").write_text('{"typeCheckingMode": "standard"}')
    # SymPy has no hints for mypy, so its users say this.
    (folder / "mypy.ini").write_text("[mypy]\n[mypy-sympy]\nignore_missing_imports = True\n")


def output_of(folder: Path, *command: str) -> str:
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=folder, capture_output=True, encoding="utf-8"
    )
    if done.returncode not in (0, 1):  # 1 means that it found errors
        raise SystemExit(done.stdout + done.stderr)
    return done.stdout


def pyright(folder: Path) -> dict[Place, str]:
    """Its errors, and its warnings too."""
    output = output_of(folder, "basedpyright", "--outputjson", "--pythonpath", sys.executable)
    return {
        (Path(found["file"]).name, found["range"]["start"]["line"] + 1): found["message"]
        for found in json.loads(output)["generalDiagnostics"]
    }


def mypy(folder: Path) -> dict[Place, str]:
    lines = output_of(folder, "mypy", "--config-file=mypy.ini", "--output=json", ".").splitlines()
    errors = (found for found in map(json.loads, lines) if found["severity"] == "error")
    return {(found["file"], found["line"]): found["message"] for found in errors}


def mistakes(checker: str) -> set[Place]:
    """The lines that end in `# wrong`, or in `# wrong for` this checker."""
    lines = enumerate((HERE / "mistakes.py").read_text("utf-8").splitlines(), 1)
    marks = "# wrong", f"# wrong for {checker}"
    return {("mistakes.py", number) for number, line in lines if line.endswith(marks)}


def problems(folder: Path) -> list[str]:
    silenced = (path for path in folder.glob("*.py") if SILENCER.search(path.read_text("utf-8")))
    lines = [f"{path.name}: has a comment for a checker; mend the code" for path in silenced]
    for checker in pyright, mypy:
        name, found = checker.__name__, checker(folder)
        for file, line in sorted(found.keys() ^ mistakes(name)):
            lines.append(f"{file}:{line}: {name}: {found.get((file, line), 'missed this mistake')}")
    return lines


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        gather(Path(name))
        count, found = len([*Path(name).glob("*.py")]), problems(Path(name))
    print(*found, f"{len(found)} problems in {count} files", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
