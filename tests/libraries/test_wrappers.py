"""What holds with none of the libraries: light imports, missing extras, and rival plugins."""

import textwrap

import pytest

LIBRARIES = ("dask", "distributed", "jax", "pandas", "torch", "warp", "xarray")

START = """
import sys, warnings
import numpy as np
import eagle, hawk
double = eagle.deploy(hawk.kernel("def double(x: Scalar): return 2 * x"), targets=("numpy",))
"""

#: A wrapper for the standard library's `array.array`.
PLUGIN = """
import array, pluggy
from eagle.wrapping import Wrapper

def wrap(call):
    return array.array("d", call.answer(call.run()))

@pluggy.HookimplMarker("eagle")
def eagle_wrappers():
    return [{}]
"""
GOOD = PLUGIN.format('Wrapper("array", lambda x: isinstance(x, array.array), wrap)')


@pytest.fixture
def run_with(run_script, tmp_path):
    """Gives what a call with an `array.array` warns of and answers, with some plugins installed."""

    def run(**plugins):
        for module, (name, source) in plugins.items():
            (tmp_path / f"{module}.py").write_text(source)
            (info := tmp_path / f"{module}-1.dist-info").mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
            (info / "entry_points.txt").write_text(f"[eagle]\n{name} = {module}\n")
        script = """
            import array
            warnings.showwarning = lambda message, *_: print("warning:", message)
            try:
                print(double.run(array.array("d", [1, 2])))
            except hawk.HawkError as error:
                print("error:", error)
            assert double.run(np.ones(1, np.float32).view(np.recarray)) == 2
        """
        return run_script(START + textwrap.dedent(script))

    return run


def test_calls_with_numpy_import_none_of_the_libraries(run_script):
    script = f"""
        double.run(np.ones(2)), double.run(np.float32(1), samples=1), double.run(range(2))
        eagle.Graph().add(double.bind(np.ones(2))).build().launch()
        assert "eagle_interop" in sys.modules and "eagle_interop.libraries" in sys.modules
        print([name for name in sys.modules if name.startswith({LIBRARIES})])
    """
    assert run_script(START + textwrap.dedent(script)) == "[]\n"


def test_a_missing_extra_names_what_to_install(run_script):
    output = run_script(f"""
        import sys
        sys.modules.update(dict.fromkeys({LIBRARIES}))
        from eagle.cli import main
        assert not main(["doctor"])
    """)
    for extra in ("dask", "jax", "torch", "warp"):
        assert f'pip install ".[{extra}]"' in " ".join(output.split())


def test_a_third_party_wraps_a_call(run_with):
    assert run_with(good=("mine", GOOD)) == "array('d', [2.0, 4.0])\n"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_module", "failed to load with ModuleNotFoundError"),
        (PLUGIN.format("42"), "42 is not an eagle.wrapping.Wrapper"),
        (PLUGIN.format('Wrapper("array", lambda x: 1 / 0, wrap)'), "with ZeroDivisionError"),
    ],
    ids=["import", "answer", "owns"],
)
def test_a_broken_plugin_is_reported_and_the_others_work(run_with, source, words):
    warning, answer, *_ = run_with(bad=("bad", source), good=("mine", GOOD)).splitlines()
    assert warning.startswith("warning: eagle: the plugin 'bad' (bad from bad)")
    assert words in warning
    assert answer == "array('d', [2.0, 4.0])"


@pytest.mark.parametrize("second", ["mine", "yours"])
def test_rivals_are_an_error_that_names_both(run_with, second):
    error = run_with(one=("mine", GOOD), two=(second, GOOD)).splitlines()[-1]
    assert error.startswith("error: double: 2 wrappers own 'x': one from one and two from two")


def test_a_wrapper_that_cannot_work_says_why(run_with):
    wrapper = 'Wrapper("array", lambda x: isinstance(x, array.array), wrap, lambda: "install it")'
    output = run_with(shy=("shy", PLUGIN.format(wrapper)))
    assert output == "error: double: cannot use array: install it\n"
