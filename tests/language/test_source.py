"""A kernel finds its source wherever Python keeps it, and says so where Python keeps none."""

import ast
import copy
import importlib.util
import linecache
import os
import pickle
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hawk
from hawk import Mutable, Param, Scalar, Vector

PROGRAM = """
import hawk
def twice(a): return 2 * a
@hawk.kernel
def f(x: hawk.Scalar): return twice(x) + (lambda a: a)(x)
print(f([1.0, 2.0]).tolist())
"""


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


@pytest.fixture
def load(tmp_path):
    """Imports text from a file, which is the same one each time."""
    path = tmp_path / "model.py"

    def load(text):
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        module = importlib.util.module_from_spec(importlib.util.spec_from_loader("model", None))
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
        return module

    load.path = path
    return load


@pytest.mark.parametrize("arguments", [["-c", PROGRAM], ["-B", f"-c{PROGRAM}", "-c", "more"]])
def test_the_command_line(arguments):
    done = python(*arguments)
    assert done.stdout == "[3.0, 6.0]\n", done.stderr


def test_piped_input_is_refused_with_the_way_out():
    assert "pass its text: hawk.kernel(source_text)" in python("-", input=PROGRAM).stderr


def test_exec_is_refused_with_the_way_out():
    with pytest.raises(hawk.HawkError, match=r"kept no source for 'f'.*hawk.kernel\(source_text\)"):
        exec(PROGRAM, {})


def test_a_helper_without_source_is_refused_at_its_call():
    helper = eval("lambda a: a")
    with pytest.raises(hawk.HawkError, match=r"kept no source.*\n +return helper\(x\)"):

        @hawk.kernel
        def f(x: Scalar):
            return helper(x)


def test_notebook_cells(monkeypatch):
    """A notebook keeps a cell in linecache, and compiles its statements one at a time."""
    cells = [
        "import math, hawk\ndef root(a):\n  if a < 0:\n    return 0.0\n  return math.sqrt(a)",
        "@hawk.kernel\ndef f(x: hawk.Scalar):\n    return root(x)\n",
    ]
    names = {"__name__": "__main__"}
    for number, cell in enumerate(cells):
        file = f"<ipython-input-{number}>"
        monkeypatch.setitem(linecache.cache, file, (len(cell), None, cell.splitlines(True), file))
        for statement in ast.parse(cell).body:
            exec(compile(ast.Module([statement], []), file, "exec"), names)
    assert names["f"]([4.0, -1.0]).tolist() == [2.0, 0.0]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_sees_its_caller_the_declarations_and_the_math(newline):
    gain = 3.0
    text = """
        def twice(a):
            return 2 * a
        \f
        def f(x: Scalar):
            return gain * twice(sqrt(x)) + np.pi * 0
        """
    assert hawk.kernel(text.replace("\n", newline))([4.0]).tolist() == [12.0]


def test_the_helpers_of_a_text_are_the_users_when_a_library_is_the_caller():
    text = "def twice(x): return 2 * x\ndef f(x: Scalar): return twice(x)"
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(hawk.kernel, text).result()([3.0]).tolist() == [6.0]


def test_text_from_a_caller_without_a_module():
    text = "def twice(a): return 2 * a\ndef f(x: Scalar): return twice(x)"
    assert eval("make(text)", {"make": hawk.kernel, "text": text})([4.0]).tolist() == [8.0]


def test_lambdas_on_one_line_are_told_apart():
    a, b, c, d = (lambda q: q + 1), (lambda q: q * 3), (lambda q: lambda r: q - r), (lambda q: q)
    e, g, h = (lambda: 1.0), (lambda: 2.0), c(10)
    ps = [lambda q, k=k: q * k if q > 0 else k for k in (5, 6)]

    @hawk.kernel
    def f(x: Scalar):
        return a(x), b(x), c(x)(1), d(x), e(), g(), h(x), ps[0](x), ps[1](x)

    assert np.ravel(f([2.0])).tolist() == [3, 6, 1, 2, 1, 2, 8, 10, 12]


def test_a_lambda_without_parameters_is_a_kernel():
    assert hawk.kernel(lambda: hawk.math.sample_index() * 2)(samples=3).tolist() == [0, 2, 4]


FACTORIES = """
    from __future__ import annotations
    import hawk

    width = 7

    def decorated(width):
        from hawk import Mutable as Out, Vector
        @hawk.kernel
        def f(v: Vector[width], w: "Out[Vector[width]]"):
            w = 2 * v
        return f

    def nested(width):
        def inner():
            @hawk.kernel(contract=False)
            def f(v: hawk.Vector[width]):
                return 2 * v
            return f
        return inner()

    def undecorated(width):
        def f(v: hawk.Vector[width]):
            return v
        return f
"""


@pytest.mark.parametrize("factory", ["decorated", "nested"])
def test_postponed_annotations_see_a_factorys_locals(load, factory):
    make = getattr(load(FACTORIES), factory)
    for width in (2, 3):
        assert make(width)(np.ones((width, 1))).tolist() == [[2.0]] * width


def test_a_global_never_stands_in_for_a_local_that_is_gone(load):
    with pytest.raises(hawk.HawkError, match="'width', a local of a function that has returned"):
        hawk.kernel(load(FACTORIES).undecorated(2))


ORIGINAL = """
from hawk import Scalar
def f(x: Scalar, y: Scalar):
    z = 1.0
    if x > 0:
        z += x
        z *= y
    return z
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.0", "2.0"),
        ("1.0", "1"),
        ("x > 0", "y > 0"),
        ("        z *= y", "    z *= y"),
        ("x: Scalar, y: Scalar", "y: Scalar, x: Scalar"),
        ("def f", "\n\ndef f"),
        ("return z", "return z +"),
    ],
)
def test_a_file_edited_after_import_is_refused(load, old, new):
    module = load(ORIGINAL)
    load.path.write_text(ORIGINAL.replace(old, new))
    with pytest.raises(hawk.HawkError, match=r"model.py:3: .* if you edited the file, reload"):
        hawk.kernel(module.f)


def test_an_edit_elsewhere_in_the_file_is_harmless(load):
    module = load(ORIGINAL)
    load.path.write_text(ORIGINAL.replace("z = 1.0", "z = 1.0  # one") + "later = 3\n")
    assert hawk.kernel(module.f)([2.0], 5.0).tolist() == [15.0]


def test_a_reloaded_file_gives_its_new_kernel(load):
    assert hawk.kernel(load(ORIGINAL).f)([2.0], 5.0).tolist() == [15.0]
    assert hawk.kernel(load(ORIGINAL.replace("1.0", "10.0")).f)([2.0], 5.0).tolist() == [60.0]


def test_a_helper_edited_between_two_processes(tmp_path):
    (tmp_path / "main.py").write_text(
        PROGRAM.replace("def twice(a): return 2 * a", "from lib import twice")
    )
    environment = {**os.environ, "HAWK_CACHE_DIR": str(tmp_path / "cache")}
    for factor in (2, 7):
        (tmp_path / "lib.py").write_text(f"def twice(a): return {factor} * a\n")
        done = python("-B", tmp_path / "main.py", env=environment)
        assert done.stdout == f"{[factor + 1.0, 2.0 * factor + 2]}\n", done.stderr


@hawk.kernel
def push(v: Mutable[Vector[2]], *, gain: Param = 2.0):
    """Scales a vector."""
    assert gain > 0
    v *= gain


def test_a_kernel_pickles_and_copies():
    for twin in (pickle.loads(pickle.dumps(push)), copy.deepcopy(push)):
        assert (twin.__name__, twin.__doc__) == ("push", "Scales a vector.")
        assert twin(np.ones((2, 1))).tolist() == [[2.0], [2.0]]
        with pytest.raises(AssertionError, match=r"test_source.py:\d+: in sample 0 of 'push'"):
            twin(np.ones((2, 1)), gain=-1)


def test_a_pickle_runs_where_its_source_never_was(tmp_path):
    gain = 3.0
    (tmp_path / "kernel").write_bytes(
        pickle.dumps(hawk.kernel("def f(x: Scalar): return gain * x"))
    )
    done = python(
        "-c", "import pickle; print(pickle.load(open('kernel', 'rb'))([2]))", cwd=tmp_path
    )
    assert done.stdout == "[6.]\n", done.stderr
