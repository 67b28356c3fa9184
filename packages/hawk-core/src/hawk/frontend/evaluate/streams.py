"""A kernel's random streams: one for each place in its source that makes a generator."""

import ast
from collections.abc import Sequence

from hawk.definition import Definition
from hawk.frontend.values.model import shown_as
from hawk.ir import Op
from hawk.passes.draws import stream_of

_Place = tuple[int, ...]


class RandomStream:
    """One sequence of draws. `tag` stands for its number until the whole kernel is known.

    It is no container to the evaluator, so that no join or index can make it vary.
    """

    def __init__(self, tag: int) -> None:
        self.tag, self.attribute = tag, (str(tag),)


@shown_as("generator")
class PossibleStreams:
    """The streams that a generator may have: one, until paths with different generators meet."""

    def __init__(self, *streams: RandomStream) -> None:
        self.streams = streams

    def joined(self, other: "PossibleStreams") -> "PossibleStreams":
        """The union of the two, which is this very object if the other adds nothing."""
        added = [stream for stream in other.streams if stream not in self.streams]
        return PossibleStreams(*self.streams, *added) if added else self


def is_random_generator(value: object) -> bool:
    """Whether it is what `rng` gives in a kernel: a named tuple that holds its possible streams."""
    return isinstance(value, tuple) and any(isinstance(item, PossibleStreams) for item in value)


class CallSite:
    """A place that calls a kernel which draws. Each call there starts with a `calls` of `counter`.

    `tags` has the caller's stream for each of the kernel's.
    """

    def __init__(self, kernel: Definition, place: _Place, counter: int) -> None:
        self.kernel, self.place, self.counter = kernel, place, counter
        self.tags: dict[int, int] = {}


class Streams:
    """The streams met so far, by their place in the source with its helpers written out."""

    def __init__(self) -> None:
        self.by_place: dict[_Place, RandomStream] = {}
        self.sites: dict[tuple[_Place, Definition], CallSite] = {}

    def at(self, calls: Sequence[ast.Call]) -> RandomStream:
        """The stream of the `rng` that these nested calls lead to."""
        return self._stream(_place(calls))

    def site(self, calls: Sequence[ast.Call], kernel: Definition) -> CallSite:
        """The place where the last of these nested calls calls `kernel`."""
        place = _place(calls)
        if (place, kernel) not in self.sites:
            counter = self._stream((*place, -1, len(self.sites))).tag
            self.sites[place, kernel] = CallSite(kernel, place, counter)
        return self.sites[place, kernel]

    def tag_within(self, site: CallSite, op: Op) -> int:
        """Gives the stream for a draw, a count of calls or a key of the kernel that is called."""
        number = stream_of(op)
        own = (number,) if op.name == "draw" else (-2, site.counter, number)
        return site.tags.setdefault(number, self._stream((*site.place, *own)).tag)

    def _stream(self, place: _Place) -> RandomStream:
        return self.by_place.setdefault(place, RandomStream(len(self.by_place)))


def _place(calls: Sequence[ast.Call]) -> _Place:
    return tuple(n or 0 for call in calls for n in (call.end_lineno, call.end_col_offset))
