"""The evaluator's own errors. `translate` gives each its line, and raises a `CompileError`."""

from collections.abc import Callable
from typing import Any

from hawk.errors import CompileError, HawkError, IRError


class Refusal(Exception):
    """Something that a kernel cannot do. The message says what, and what to write instead."""

    def __init__(self, message: str, for_kernels: str = "") -> None:
        """`for_kernels` ends the message with a remedy that only a kernel's author can take."""
        super().__init__(message + for_kernels)
        self._general = message
        #: The place and the text of the line at fault, then those of each call that led to it.
        self.trace: list[tuple[str, str]] = []
        self.origins: frozenset[object] = frozenset()

    def unless_in_memory(self, origins: frozenset[object]) -> "Refusal":
        """Notes that it may not hold once the arrays of these origins are in memory."""
        self.origins = origins
        return self

    def of_generated(self) -> "Refusal":
        """The refusal for one who wrote only the helpers of a generated kernel."""
        refusal = Refusal(self._general)
        refusal.trace = self.trace[:-1]
        return refusal

    def located(self) -> CompileError:
        """The error for the user, with the line at fault and the calls that led to it."""
        if not self.trace:
            return CompileError(str(self))
        (place, line), *calls = self.trace
        lines = [f"{place}: {self}", f"    {line}"]
        for place, line in dict.fromkeys(calls):
            lines += [f"called from {place}", f"    {line}"]
        error = CompileError("\n".join(lines))
        error.has_place = True
        return error


def refusal_for(error: Exception) -> Refusal:
    """Whatever stopped the evaluator, as something that can be given the user's line."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, IRError):
        return Refusal(str(error))
    if isinstance(error, RecursionError):
        return Refusal(
            "this nests too deeply for Python's stack; split it into several statements, call "
            "fewer helpers from helpers, or raise sys.setrecursionlimit"
        )
    refusal = Refusal(f"this cannot be compiled ({type(error).__name__}: {error}); reword it")
    refusal.__cause__ = error  # it may be a fault of ours, and then its traceback is wanted
    return refusal


def in_python(function: Callable[..., Any], *args: object, **named: object) -> Any:
    """Evaluates something now, and refuses with whatever Python has against it."""
    try:
        return function(*args, **named)
    except (Refusal, RecursionError):
        raise
    except HawkError as error:
        raise Refusal(str(error)) from None
    except Exception as error:
        remedy = "mend this line, which Python refuses for these constants and shapes"
        raise Refusal(f"{type(error).__name__}: {error}; {remedy}") from None
