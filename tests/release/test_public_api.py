"""What is public, what importing costs, and that every example runs."""

import doctest
import importlib
import pkgutil
import pydoc
import re
from pathlib import Path

import pytest
from release import public_names
from release.public_names import DOCUMENTED

import eagle
import hawk
import hawk_host
from hawk import declarations
from hawk.ir.operations import OPERATIONS, Category

ROOT = Path(__file__).parents[2]
DECLARATIONS = [name for name in hawk.__all__ if hasattr(declarations, name)]


def test_the_public_names_and_signatures_are_those_promised():
    """A line of that file that goes, or changes but by an optional argument, needs a changelog."""
    promised = Path(__file__).with_name("public_names.txt").read_text("utf-8")
    assert [*public_names.lines()] == promised.splitlines(), (
        "if so meant, run python tests/release/public_names.py > tests/release/public_names.txt"
    )


def test_the_environment_variables_are_those_promised_and_the_manual_has_them():
    def named_in(*patterns):
        texts = (path.read_text("utf-8") for pattern in patterns for path in ROOT.glob(pattern))
        return {name for text in texts for name in re.findall(r"\b(?:HAWK|EAGLE)_[A-Z_]+", text)}

    promised = {"HAWK_CACHE_DIR", "HAWK_CACHE_SIZE", "HAWK_NUM_THREADS"}
    promised |= {"HAWK_DUMP", "HAWK_HOST_CPU", "HAWK_HOST_VECTORS"}
    assert named_in("packages/*/src/**/*.py") == promised <= named_in("docs/*.md")


def test_a_name_in_two_modules_is_one_thing():
    assert hawk.ir.HawkError is hawk.HawkError
    assert hawk.diff.stop_gradient is hawk.math.stop_gradient


@pytest.mark.parametrize("name", [*DOCUMENTED, "hawk.math"])
def test_public_names_exist_and_functions_and_classes_say_what_they_are(name):
    module = importlib.import_module(name)
    items = {item: getattr(module, item) for item in module.__all__}
    if name in DOCUMENTED:
        assert not [item for item, value in items.items() if callable(value) and not value.__doc__]
    assert len(items) == len(module.__all__)


def test_importing_is_light_and_modules_load_on_first_use(run_script):
    output = run_script("""
        import sys
        import eagle, hawk
        heavy = "llvmlite tqdm matplotlib pluggy platformdirs hawk_host hawk.math hawk.frontend"
        heavy += " eagle.graph eagle_viz hawk.artifact hawk.ext hawk.diff eagle.diff"
        print([name for name in heavy.split() if name in sys.modules])
        print(hawk.math.__name__, hawk.ir.__name__, hawk.backend.__name__, hasattr(hawk, "maths"))
        print(hawk.artifact.__name__, hawk.ext.__name__, hawk.diff.__name__, eagle.diff.__name__)
    """)
    assert output.splitlines() == [
        "[]",
        "hawk.math hawk.ir hawk.backend False",
        "hawk.artifact hawk.ext hawk.diff eagle.diff",
    ]


def test_the_interpreter_runs_without_loading_llvm(run_script):
    output = run_script("""
        import sys
        import eagle, hawk
        double = hawk.kernel("def double(x: Scalar): return 2 * x")
        print(eagle.deploy(double, targets=("numpy",)).run([1, 2]), "llvmlite" in sys.modules)
    """)
    assert output == "[2. 4.] False\n"


@pytest.mark.parametrize("package", [hawk, hawk_host, eagle], ids=lambda package: package.__name__)
def test_docstring_examples_run(package):
    found = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    names = [package.__name__, *(info.name for info in found if "__main__" not in info.name)]
    results = [doctest.testmod(importlib.import_module(name), verbose=False) for name in names]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 0 or package is hawk_host


@pytest.mark.parametrize("name", DECLARATIONS)
def test_the_help_of_a_declaration_is_its_own_and_its_example_runs(name):
    declaration = getattr(hawk, name)
    assert declaration is getattr(declarations, name)
    assert re.search(rf"def \w+\(.*\b{name}\b", pydoc.render_doc(declaration))
    example = doctest.DocTestParser().get_doctest(declaration.__doc__, {}, name, None, 0)
    example.globs |= {each: getattr(hawk, each) for each in DECLARATIONS}
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed


def test_the_reference_has_each_module_that_eagle_and_hawk_offer():
    offered = {f"{top.__name__}.{name}" for top in (eagle, hawk) for name in top._MODULES}
    assert {*DOCUMENTED, "hawk.math"} == offered | {"eagle", "hawk", "hawk.backend.commands"}


def test_the_manual_names_all_of_math():
    text = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    missing = set(hawk.math.__all__) - set(re.findall(r"`(?:hawk\.math\.)?(\w+)[`(]", text))
    assert not missing, f"name {missing} in docs/math.md"


def test_the_page_on_math_bounds_each_routine():
    routines = {name for name, own in OPERATIONS.items() if own.category is Category.ROUTINE}
    page = (ROOT / "docs/math.md").read_text("utf-8")
    bounded = re.findall(r"^\| `(\w+)` \| \d+ \|", page, re.MULTILINE)
    named = bounded + re.findall(r"`(\w+)", page.partition("## Exact results")[2].split("##")[0])
    special = (ROOT / "docs/special.md").read_text("utf-8")
    named += re.findall(r"^\| `(\w+)` \| \d+ \|", special, re.MULTILINE)
    named += re.findall(r"`(\w+)`", re.findall(r".*, and exact \|", special)[0])
    missing = routines.intersection(hawk.math.__all__).difference(named)
    assert not missing, f"give {missing} a bound in docs/math.md"


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
@pytest.mark.slow
def test_an_example_runs(path, run_script):
    assert run_script(path.read_text("utf-8"), PYTHONWARNINGS="error")
