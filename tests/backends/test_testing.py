"""The conformance suite covers every operation, and notices each way of being wrong."""

import subprocess
import sys

import numpy as np
import pytest

from hawk.interpreter import NumPyBackend
from hawk.ir import Op, walk
from hawk.ir.operations import OPERATIONS, Category
from hawk.library import routines
from hawk.passes.expand import expand
from hawk.testing import Case, Subject, cases
from hawk.testing.judging import main

SIGNS = "def signs(x: Scalar): return -x, x / x"


def signs(on):
    on.call(SIGNS, 3, {"x": [0.0, 1.0, 2.0]})


class Meddling(NumPyBackend):
    """The interpreter, but `meddle` gets the arguments after each run."""

    def __init__(self, meddle):
        self.meddle = meddle

    def compile(self, program, cache):
        self.executable = super().compile(program, cache)
        return self

    def bind(self, arguments):
        self.arguments, self.task = arguments, self.executable.bind(arguments)
        self.start = self.task.start
        return self

    def wait(self, seconds):
        if is_done := self.task.wait(seconds):
            self.meddle(self.arguments)
        return is_done


def putting(name, index, value):
    def meddle(arguments):
        np.lib.stride_tricks.as_strided(arguments.arrays[name], (4,))[index] = value

    return meddle


@pytest.mark.parametrize(
    ("meddle", "message"),
    [
        (putting("return.0", 0, 0.0), r"'return.0' differs in 1 of 3 items: at \[0\] it is 0.0"),
        (putting("return.1", 2, np.nextafter(1, 2)), "0x3ff0000000000001"),
        (putting("return.1", 0, 0.0), "should be nan"),
        (putting("return.1", 1, np.nan), "it is nan"),
        (putting("x", 1, 5.0), "'x' differs"),
        (putting("return.0", 3, 0.0), "the fence around signs of 3 samples: 'return.0'"),
        (lambda arguments: arguments.control.report(2, 1), "the fault"),
        (lambda arguments: setattr(arguments.control, "progress", 2), "the progress"),
    ],
)
def test_a_backend_that_is_wrong_fails(meddle, message):
    with pytest.raises(AssertionError, match=message):
        Case("signs", signs).judge(Meddling(meddle))


def test_a_nan_may_have_any_bits():
    other = np.array(-1, np.int64).view(np.float64)
    Case("signs", signs).judge(Meddling(putting("return.1", 0, other)))


def test_a_case_that_compares_nothing_fails():
    with pytest.raises(AssertionError, match="compares nothing"):
        Case("idle", lambda on: None).judge("numpy")


def test_every_operation_that_a_backend_may_see_is_in_some_case():
    seen = set()

    class Watching(NumPyBackend):
        native = frozenset({"load_at", "most", "scratch_new"})

        def compile(self, program, cache):
            seen.update(op.name for op in walk(program.body) if isinstance(op, Op))
            return super().compile(expand(program, frozenset(), routines), cache)

    suite = cases()
    assert len({case.name for case in suite}) == len(suite)
    for case in suite:
        if case.name.startswith("math/"):
            seen.add(case.name.removeprefix("math/"))
        elif case.name.startswith(
            (
                "primitives/",
                "memory/",
                "flow/",
                "scratch/scopes",
                "language/weights",
                "gradients/second/f64",
            )
        ):
            case.work(Subject(Watching()))
    marks = {name for name, operation in OPERATIONS.items() if operation.category is Category.MARK}
    expanded = {"calls", "check", "claim", "contribute", "derivative", "draw", "order", "print"}
    assert set(OPERATIONS) - seen - marks == expanded | {"extent"}


def test_the_report_names_each_case_and_goes_on_after_a_failure(capsys):
    suite = [Case("a/broken", lambda on: 1 / 0), Case("a/signs", signs, quick=True)]
    assert main("suite", suite, ["numpy"]) == 1
    *lines, verdict = capsys.readouterr().out.splitlines()
    assert lines == ["a/broken  FAILED: ZeroDivisionError: division by zero", "a/signs   ok", ""]
    assert verdict.startswith("'numpy' FAILED 1 of 2 cases")
    assert main("suite", suite, ["numpy", "--quick"]) == 0
    assert main("suite", suite, ["nunpy"]) == 2
    with pytest.raises(SystemExit, match="2"):
        main("suite", suite, ["numpy", "--only", "b/*"])
    errors = capsys.readouterr().err
    assert "did you mean 'numpy'" in errors and "try one of 'a/*'" in errors


def test_the_command_needs_no_pytest():
    script = "import runpy, sys; sys.modules['pytest'] = None; runpy.run_module('hawk.testing')"
    command = [sys.executable, "-c", script, "numpy", "--only", "memory/lookups"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "passed all 1 cases" in done.stdout
