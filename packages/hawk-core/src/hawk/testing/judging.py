"""A case, and what it means to pass one: the interpreter's bits, but for those of a NaN."""

import functools
import itertools
from collections.abc import Callable, Iterator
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
