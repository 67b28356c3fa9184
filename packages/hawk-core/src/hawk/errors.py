"""The errors that hawk and eagle raise.

Each is a `HawkError` and also the builtin that a caller would think to catch.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TypeGuard


class HawkError(Exception):
    """The base of every error that hawk and eagle raise.

    Examples:
        >>> import hawk
        >>> try:
        ...     hawk.set_num_threads(0)
        ... except HawkError as error:
        ...     isinstance(error, ValueError)
        True
    """

    def __reduce__(self) -> tuple[object, ...]:
        # Spelt out, since Dask's pickling of tracebacks cannot rebuild a class with two bases.
        return type(self), self.args, vars(self)


class CompileError(HawkError, ValueError, TypeError):
    """A kernel's source cannot be compiled."""

    #: Whether the message begins with the line at fault.
    has_place = False


class IRError(HawkError, ValueError):
    """A program is ill formed, or its text cannot be read."""


class KindError(HawkError, TypeError, ValueError):
    """A vocabulary has a bad entry, or disagrees with one that it inherits."""


class BadType(HawkError, TypeError):
    """An argument is missing, unknown or of the wrong kind."""


class BadValue(HawkError, ValueError):
    """An argument has the wrong shape, length, range or place in memory."""


class BadData(BadType, BadValue):
    """An array holds the wrong kind of element; NumPy raises either builtin for that."""


class UnknownName(BadValue, KeyError):
    """No plane, or more than one, has that name."""

    __str__ = ValueError.__str__  # KeyError's would quote the whole message


class NotDifferentiable(HawkError, TypeError, ValueError):
    """A derivative does not exist, or a rule for it is missing."""


class MissingAttribute(HawkError, AttributeError):
    """An object has no attribute of that name."""


class OutOfMemory(HawkError, MemoryError):
    """The arrays of a launch do not fit in memory."""


class DamagedFile(HawkError, ValueError):
    """What was stored is damaged, or is newer than this release."""


class ArtifactError(DamagedFile):
    """An artifact is damaged, or is newer than this release."""


class MissingFile(ArtifactError, FileNotFoundError):
    """An artifact is incomplete, or what was stored is not there at all."""


class MissingKernel(ArtifactError, KeyError):
    """An artifact has no kernel of that name."""

    __str__ = ValueError.__str__  # KeyError's would quote the whole message


class FileError(HawkError, OSError):
    """The system refused to read or write a file."""


class Forbidden(FileError, PermissionError):
    """The user may not read or write a file."""


class BackendError(HawkError, RuntimeError):
    """No backend can do the work."""


class Busy(HawkError, RuntimeError):
    """Another call is still running on a graph.

    Examples:
        >>> import eagle
        >>> def launch_again():
        ...     try:
        ...         graph.launch()
        ...     except Busy:
        ...         print("busy")
        >>> graph = eagle.Graph().add(launch_again)
        >>> _ = graph.launch()
        busy
    """


class NodeError(HawkError, RuntimeError):
    """An opaque node raised. This is also the nearest builtin of that error, which is its cause."""

    def __reduce__(self) -> tuple[object, ...]:
        return _node_error, (type(self).__bases__[-1], *self.args)

    __str__ = RuntimeError.__str__


def node_error(node: str, error: Exception) -> NodeError:
    """Makes the error for what an opaque node has raised."""
    # The Unicode errors and the groups need more than a message, and StopIteration ends loops.
    unfit = UnicodeError, ExceptionGroup, StopIteration, StopAsyncIteration
    builtins = (kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
    return _node_error(
        next(
            kind for kind in builtins if not issubclass(kind, unfit) and issubclass(kind, Exception)
        ),
        f"node {node!r} raised {type(error).__name__}: {error}; the nodes after it did not run. "
        "Mend it and launch again",
    )


def _node_error(builtin: type, message: str) -> NodeError:
    if issubclass(NodeError, builtin):
        return NodeError(message)
    error: NodeError = type("NodeError", (NodeError, builtin), {})(message)
    return error


class Fault(HawkError, RuntimeError):
    """A sample could not go on, as after a failed `assert`, a `raise` or an index out of range.

    Attributes:
        sample: The number of the lowest sample that failed.

    Examples:
        >>> import hawk
        >>> try:
        ...     hawk.kernel("def share(k: Index): return 12 // k")([3, 0, 0])
        ... except Fault as fault:
        ...     fault.sample
        1
    """

    sample: int


class AssertionFault(Fault, AssertionError):
    """An `assert` failed in a sample."""


class DivisionFault(Fault, ZeroDivisionError):
    """A sample divided an integer by zero."""


class IndexFault(Fault, IndexError):
    """A sample indexed past either end."""


class ValueFault(Fault, ValueError, OverflowError):
    """A sample gave an operation a value that it has no answer for."""


FAULTS: dict[str, type[Fault]] = {
    "assert": AssertionFault,
    "division": DivisionFault,
    "index": IndexFault,
    "value": ValueFault,
}


class Uncallable:
    """The base of what users may try to call, such as a plan. A call says what to do `_instead`."""

    _instead: str

    if not TYPE_CHECKING:  # a checker would then take a call

        def __call__(self, /, *args: object, **named: object) -> NoReturn:
            raise BadType(f"{self!r} is not called; write {self._instead}")


def can_call(value: object) -> TypeGuard[Callable[..., Any]]:
    """Whether a value is callable, and not only to say that it is not."""
    return callable(value) and not isinstance(value, Uncallable)


def file_error(cause: OSError, message: str) -> OSError:
    """Makes our error for one of the system's, with its `errno`."""
    kinds: dict[type, type[OSError]] = {FileNotFoundError: MissingFile, PermissionError: Forbidden}
    error = kinds.get(type(cause), FileError)(message)
    error.errno = cause.errno
    return error


@contextmanager
def out_of_memory(who: str) -> Iterator[None]:
    """Turns Python's `MemoryError` into one that says where, and what to do."""
    try:
        yield
    except (OutOfMemory, Fault):  # a kernel may raise a MemoryError of its own
        raise
    except MemoryError as error:
        raise OutOfMemory(f"{who}: out of memory ({error}); run fewer samples at a time") from None


def note_fault(interrupt: KeyboardInterrupt, fault: Fault) -> None:
    """Tells of a fault on Ctrl-C. It waits for the other samples, so an endless one hides it."""
    interrupt.add_note(f"A sample had already failed, while others went on: {fault}")


def missing_attribute(
    who: str, name: str, known: Iterable[str], remedy: str | None = None
) -> MissingAttribute:
    """Makes the error: with the remedy, else the nearest public name, else all of them."""
    public = [other for other in known if not other.startswith("_")]
    hint = f"; {remedy}" if remedy else suggestion(name, public) or f"; it has {', '.join(public)}"
    return MissingAttribute(f"{who} has no attribute {name!r}{hint}")


def suggestion(name: str, known: Iterable[str]) -> str:
    """Gives "; did you mean 'x'?" for the known name nearest to a misspelt one, if any is near."""
    import difflib

    spelt = {other.lower(): other for other in known}
    nearest = difflib.get_close_matches(name.lower(), spelt, n=1, cutoff=0.6)
    return f"; did you mean {spelt[nearest[0]]!r}?" if nearest else ""
