"""The page on plugins is true: its tables match the code, and its plugin works once installed."""

import ast
import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import hawk
from eagle.wrapping import Call

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/plugins.md").read_text("utf-8")
HAWK_C = ROOT / "examples/hawk-c/src"


def blocks(language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S))


def first_column(heading):
    section = PAGE.partition(f"# {heading}\n")[2].partition("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.M)
    return [name for cell in cells for name in re.findall(r"`(\w+)", cell)]


def members(kind):
    names = {*dir(kind), *getattr(kind, "__annotations__", ())}
    return {name for name in names if not name.startswith("_")}


def test_the_table_of_operations_has_each_required_one_once():
    assert sorted(first_column("Required operations")) == sorted(hawk.backend.REQUIRED)


def test_the_other_tables_name_what_there_is():
    required = {"protocol", "target", "device", "compile"}
    assert {*first_column("Optional parts"), *required} == members(hawk.backend.Backend)
    fields = {"module", "device", *first_column("An array library")}
    assert fields == set(hawk.backend.ArrayLibrary._fields)
    assert {"run"} <= set(first_column("A wrapper")) <= members(Call)
    assert {"Loop"} <= set(first_column("The program")) <= set(hawk.ir.__all__)


def test_hawk_c_uses_only_attributes_that_the_page_names():
    kinds = [getattr(home, name) for home in (hawk.ir, hawk.backend) for name in home.__all__]
    ours = {name for kind in kinds if isinstance(kind, type) for name in members(kind)}
    ours |= members(hawk.ir.Type.F64)
    trees = [ast.parse(path.read_bytes()) for path in HAWK_C.rglob("*.py")]
    used = {n.attr for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Attribute)}
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
    # The `data` that it uses is NumPy's, and the `get` is a mapping's.
    assert {"yields"} <= (used & ours) - {"data", "get"} <= named


@pytest.fixture
def run_with_plugin(tmp_path, run_script):
    """Runs a script with the page's plugin installed, under the entry points that it gives."""
    project = tomllib.loads(blocks("toml"))["project"]
    site = tmp_path / "site"
    record = site / "my_plugin-1.dist-info"
    record.mkdir(parents=True)
    (site / "my_plugin.py").write_text(blocks("python"), "utf-8")
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {module}\n"
            for group, points in project["entry-points"].items()
            for name, module in points.items()
        )
    )
    path = os.pathsep.join([str(site), str(HAWK_C)])
    return lambda source: run_script(source, PYTHONPATH=path, PYTHONWARNINGS="error").splitlines()


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_its_backend_runs(run_with_plugin):
    assert run_with_plugin("""
        import sys, eagle, hawk
        double = hawk.kernel("def double(x: Scalar): return 2 * x")
        print(eagle.deploy(double, targets=("mine",)).run([1, 2]), "hawk_c.emitter" in sys.modules)
    """) == ["[2. 4.] True"]


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_its_backend_shows_its_text_in_a_dump(run_with_plugin, tmp_path, monkeypatch):
    monkeypatch.setenv("HAWK_DUMP", str(tmp_path / "dump"))
    run_with_plugin("""
        import eagle, hawk
        eagle.deploy(hawk.kernel("def twice(x: Scalar): return 2 * x"), targets=("mine",)).run([1])
    """)
    assert "void run(" in (tmp_path / "dump/twice-f64-1/21-kernel.c").read_text("utf-8")


def test_its_library_wrapper_and_renderer_work(run_with_plugin):
    answer, refusal, picture = run_with_plugin("""
        from array import array, typecodes
        import numpy as np
        import eagle, hawk
        plan = eagle.deploy(hawk.kernel("def double(x: Scalar, y: Mutable[Scalar]): y = 2 * x"))
        print(plan.run(array("d", [1, 2])))
        try:
            plan.run(array("w" if "w" in typecodes else "u", "ab"))
        except hawk.HawkError as error:
            print(error)
        a, b, c = np.ones((3, 2))
        graph = eagle.Graph().add(plan.bind(a, b), name="p").add(plan.bind(b, c), name="q")
        print(graph.render("edges"))
    """)
    assert answer == "array('d', [2.0, 4.0])"
    assert refusal.endswith("'x' holds characters; pass an array('d')")
    assert picture == "['p -> q (RAW on y)']"
