"""The bundle and its packages agree, build, install, and run away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest

import eagle
import hawk

ROOT = Path(__file__).parents[2]
PACKAGES = sorted(path.parent for path in ROOT.glob("packages/*/pyproject.toml"))
ENVIRONMENTS = tomllib.loads((ROOT / "hatch.toml").read_text())["envs"]
PYTHONS = ["3.11", "3.12", "3.13"]
LITTER = shutil.ignore_patterns("__pycache__", ".*_cache", ".hypothesis", "dist")


def settings(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())


def project(folder):
    return settings(folder)["project"]


def trees(folder):
    listed = settings(folder)["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    return {folder / tree for tree in listed}


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0]


def entry_points(folder):
    groups = {
        "scripts": project(folder).get("scripts", {}),
        **project(folder).get("entry-points", {}),
    }
    return {(group, *point) for group, points in groups.items() for point in points.items()}


def run(*command, cwd, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(
        command, cwd=cwd, env={**inherited, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_wheel(source):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    return wheel


def test_the_bundle_requires_what_the_packages_do_and_none_of_them():
    ours = {package.name for package in PACKAGES}
    required = {item for package in PACKAGES for item in project(package)["dependencies"]}
    assert set(project(ROOT)["dependencies"]) == {r for r in required if name_of(r) not in ours}

    extras = project(ROOT)["optional-dependencies"]
    for package in PACKAGES:
        for extra, items in project(package).get("optional-dependencies", {}).items():
            assert set(items) <= set(extras[extra])
    strangers = {"raptor-eagle", "raptor-hawk", "raptor-core", "hawk", "eagle"}
    assert not {name_of(item) for items in extras.values() for item in items} & (ours | strangers)


def test_the_bundle_has_the_packages_entry_points_and_trees():
    assert entry_points(ROOT) == set().union(*map(entry_points, PACKAGES))
    assert trees(ROOT) == set().union(*map(trees, PACKAGES))


def test_siblings_are_pinned_to_a_version_that_no_index_can_hold():
    version = project(ROOT)["version"]
    assert "+" in version
    assert hawk.__version__ == eagle.__version__ == version
    for package in PACKAGES:
        assert project(package)["version"] == version
        assert project(package)["requires-python"] == project(ROOT)["requires-python"]
        for item in project(package)["dependencies"]:
            if name_of(item).startswith(("hawk", "eagle", "raptor")):
                assert item in {f"{sibling.name}=={version}" for sibling in PACKAGES}


def files_tested_alone(package):
    """The test files that hatch runs with only what `package` requires."""
    for word in ENVIRONMENTS[package.name]["scripts"]["test"].split():
        if word.startswith("tests/"):
            files = list(ROOT.glob(word if word.endswith(".py") else f"{word}/test_*.py"))
            assert files, f"hatch.toml names {word}, which has no tests"
            yield from files


def test_each_package_has_a_test_matrix():
    for package in PACKAGES:
        assert f"packages/{package.name}" in ENVIRONMENTS[package.name]["workspace"]["members"]
        assert ENVIRONMENTS[package.name]["matrix"] == [{"python": PYTHONS}]
        assert list(files_tested_alone(package))
        assert not any(package.rglob("test_*.py")), "pytest looks only in the top tests/"


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_the_tests_of_a_package_import_only_the_siblings_that_it_requires(package):
    required = {package.name, *map(name_of, project(package)["dependencies"])}
    absent = {tree.name for p in PACKAGES if p.name not in required for tree in trees(p)}
    for file in files_tested_alone(package):
        imported = re.findall(r"^\s*(?:from|import) (\w+)", file.read_text("utf-8"), re.M)
        assert not absent.intersection(imported), f"{file.name} needs more than {package.name}"


def test_the_workflow_runs_the_same_matrix():
    workflow = (ROOT / ".github/workflows/ci.yml").read_text()
    matrix = dict(re.findall(r"^ +(package|python): \[(.*)\]$", workflow, re.M))
    assert sorted(matrix["package"].split(", ")) == [package.name for package in PACKAGES]
    assert matrix["python"].replace('"', "").split(", ") == PYTHONS


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_a_package_builds_alone_with_all_its_files(package, tmp_path):
    copy = shutil.copytree(package, tmp_path / package.name, ignore=LITTER)
    (tree,) = trees(copy)
    expected = {p.relative_to(tree.parent).as_posix() for p in tree.rglob("*") if p.is_file()}
    with zipfile.ZipFile(build_wheel(copy)) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
    assert f"{tree.name}/py.typed" in expected


def as_wheel(source):
    return str(build_wheel(source))


def as_git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "--message", "The tree under test"]):
        run(*git, *command, cwd=source, GIT_CONFIG_GLOBAL=os.devnull)
    return f"raptor-eagle @ git+file://localhost{source.as_posix()}"


@pytest.mark.parametrize("requirement", [as_wheel, as_git_url])
def test_the_demo_runs_installed_with_no_compiler(requirement, tmp_path):
    source, home = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT / "packages", source / "packages", ignore=LITTER)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)

    # The new environment borrows our dependencies. Python reads no .pth file in a folder that a
    # .pth file adds, so it does not get the editable install.
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    borrowed = {sysconfig.get_path("purelib"), str(Path(np.__file__).parents[1])}
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(borrowed))
    python, command = (Path(paths["scripts"], name) for name in ("python", "eagle"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
    install = ("install", "--ignore-installed", "--no-compile", *offline)
    run(python, "-m", "pip", *install, requirement(source), cwd=tmp_path)
    shutil.rmtree(source)

    bare = {"cwd": tmp_path, "PATH": paths["scripts"], "HAWK_CACHE_DIR": str(tmp_path / "cache")}
    where = "import eagle, hawk, hawk_host as h; [print(m.__file__) for m in (eagle, hawk, h)]"
    files = run(python, "-c", where, **bare).splitlines()
    assert [Path(file).is_relative_to(home) for file in files] == [True] * 3

    output = run(command, "demo", **bare, PYTHONIOENCODING="ascii")
    assert "100,000 landed" in output
    assert "on 'host'" in output
    assert "Plain Python agrees on 5 samples" in output
