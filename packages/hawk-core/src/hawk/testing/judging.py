"""Judges cases against the bits of the interpreter, and reports on them at the command line."""

import argparse
import fnmatch
import functools
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hawk.backend import Backend, discovery
from hawk.errors import HawkError
from hawk.interpreter import NumPyBackend
from hawk.ir import Array, Type
from hawk.testing.subject import Subject

#: The target whose bits every other must have.
JUDGE = NumPyBackend.target


class Mismatch(HawkError, AssertionError):
    """A backend's result is not the interpreter's."""


@dataclass(frozen=True)
class Case:
    """Work that any backend must do as the interpreter does.

    Args:
        name: What a report calls it, such as "math/exp".
        work: A function that launches programs on a `Subject`, or notes values on it.
        quick: Whether it is part of the short self-test.

    Examples:
        >>> Case("half", lambda on: on.call("def half(x: Scalar): return x / 2", 1, {"x": 3})).name
        'half'
    """

    name: str
    work: Callable[[Subject], object]
    quick: bool = False

    def judge(self, target: str | Backend) -> None:
        """Does the work on a backend and on the interpreter, and compares what they noted.

        Args:
            target: The backend, or its name.

        Raises:
            AssertionError: It names the first difference.

        Examples:
            >>> Case("note", lambda on: on.note("x", on.put(np.ones(2)))).judge("numpy")
        """
        backend = discovery.usable(discovery.named(target)) if isinstance(target, str) else target
        wanted, found = self._wanted, self._notes(backend)
        if not wanted:
            raise Mismatch(f"{self.name} compares nothing; have it launch a program, or call note")
        for (name, right), (_, given) in zip(wanted, found, strict=True):
            if problem := difference(right, given):
                raise Mismatch(f"{name} {problem}")

    def failure(self, target: str | Backend) -> str | None:
        """Judges a backend, and tells why it fails. Whatever it raises is a failure too.

        Args:
            target: The backend, or its name.

        Returns:
            The first difference or the error, or None if the backend passes.

        Examples:
            >>> Case("broken", lambda on: 1 / 0).failure("numpy")
            'ZeroDivisionError: division by zero'
        """
        try:
            self.judge(target)
        except AssertionError as error:
            return str(error).strip() or "an assertion of the case failed"
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None

    @functools.cached_property
    def _wanted(self) -> list[tuple[str, Array]]:
        return self._notes(NumPyBackend())

    def _notes(self, backend: Backend) -> list[tuple[str, Array]]:
        subject = Subject(backend)
        self.work(subject)
        return subject.finish()


def in_each_precision(
    topic: str, *works: Callable[[Type, Subject], object], quick: bool = False
) -> Iterator[Case]:
    """Makes two cases of each function, named after it. `quick` applies to the one in float64."""
    for work, precision in itertools.product(works, (Type.F64, Type.F32)):
        name = f"{topic}/{work.__name__.lstrip('_')}/{precision}"
        yield Case(name, functools.partial(work, precision), quick and precision is Type.F64)


def difference(wanted: Array, found: Array) -> str | None:
    """Describes the first difference in type, shape or bits, if any. All NaNs are alike."""
    if (wanted.dtype, wanted.shape) != (found.dtype, found.shape):
        return f"is {found.dtype} {found.shape}, and should be {wanted.dtype} {wanted.shape}"
    bits = f"u{wanted.itemsize}"
    is_wrong = (wanted.view(bits) != found.view(bits)) & ~((wanted != wanted) & (found != found))
    if not is_wrong.any():
        return None
    first = tuple(np.argwhere(is_wrong)[0].tolist())
    given, right = (f"{x[first]} ({int(x.view(bits)[first]):#x})" for x in (found, wanted))
    return (
        f"differs in {is_wrong.sum()} of {wanted.size} items: at {list(first)} it is {given}, "
        f"and should be {right}"
    )


def report(cases: Sequence[Case], backend: Backend) -> bool:
    """Prints a line for each case, and a verdict. Gives whether all passed."""
    failed, start, width = 0, time.monotonic(), max(len(case.name) for case in cases)
    for case in cases:
        print(f"{case.name:<{width}}", end="  ", flush=True)  # first, in case of a crash
        problem = case.failure(backend)
        print("ok" if problem is None else f"FAILED: {problem}", flush=True)
        failed += problem is not None
    verdict = f"FAILED {failed} of" if failed else "passed all"
    print(f"\n{backend.target!r} {verdict} {len(cases)} cases in {time.monotonic() - start:.0f} s")
    return not failed


def main(command: str, cases: Sequence[Case], arguments: Sequence[str] | None = None) -> int:
    """Runs the cases that a command line chooses, and prints how each went.

    Args:
        command: What the help and the errors call the program.
        cases: The suite to choose from.
        arguments: The target, and then `--quick` or `--only PATTERN`. By default, the process's.

    Returns:
        The exit status: 0 if the backend passes, 1 if it fails a case, and 2 if it cannot run.

    Examples:
        >>> suite = [Case("one", lambda on: on.note("x", 1))]
        >>> main("suite", suite, ["numpy"])  # doctest: +ELLIPSIS
        one  ok
        <BLANKLINE>
        'numpy' passed all 1 cases in ... s
        0
    """
    parser = argparse.ArgumentParser(
        prog=command,
        description="Hold a backend to the interpreter's bits. The status is 0 if it passes, "
        "1 if it fails a case, and 2 if it cannot run.",
    )
    parser.add_argument("target", help="the backend's name, as 'eagle doctor' lists it")
    parser.add_argument("--quick", action="store_true", help="run only the short self-test")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="such as 'math/*'")
    options = parser.parse_args(arguments)
    chosen = [
        case
        for case in cases
        if fnmatch.fnmatchcase(case.name, options.only) and (case.quick or not options.quick)
    ]
    if not chosen:
        topics = ", ".join(dict.fromkeys(f"'{case.name.partition('/')[0]}/*'" for case in cases))
        parser.error(f"no case matches {options.only!r}; try one of {topics}")
    try:
        backend = discovery.usable(discovery.named(options.target))
    except HawkError as error:
        print(f"{command}: {error}", file=sys.stderr)
        return 2
    return 0 if report(chosen, backend) else 1
