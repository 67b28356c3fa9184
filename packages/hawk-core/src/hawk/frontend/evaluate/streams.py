"""A kernel's random streams: one for each place in its source that makes a generator."""

import ast
from collections.abc import Sequence

from hawk.definition import Definition
from hawk.frontend.values.model import shown_as
from hawk.ir import Op
from hawk.passes.draws import stream_of

_Place = tuple[int, ...]


@shown_as("generator")
class PossibleStreams:
    """The streams that a generator may have: one, until paths with different generators meet.

    Each is a tag, which stands for its number until the whole kernel is known. This is no container
    to the evaluator, so that no join or index can make a tag vary.
    """

    def __init__(self, *tags: int) -> None:
        self.tags = tags

    def joined(self, other: "PossibleStreams") -> "PossibleStreams":
        """The union of the two, which is this very object if the other adds nothing."""
        added = [tag for tag in other.tags if tag not in self.tags]
        return PossibleStreams(*self.tags, *added) if added else self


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
    """The streams' tags so far, by their place in the source with its helpers written out."""

    def __init__(self) -> None:
        self.by_place: dict[_Place, int] = {}
        self.sites: dict[tuple[_Place, Definition], CallSite] = {}

    def at(self, calls: Sequence[ast.Call]) -> int:
        """The stream of the `rng` that these nested calls lead to."""
        return self._tag(_place(calls))

    def site(self, calls: Sequence[ast.Call], kernel: Definition) -> CallSite:
        """The place where the last of these nested calls calls `kernel`."""
        place = _place(calls)
        if (place, kernel) not in self.sites:
            counter = self._tag((*place, -1, len(self.sites)))
            self.sites[place, kernel] = CallSite(kernel, place, counter)
        return self.sites[place, kernel]

    def tag_within(self, site: CallSite, op: Op) -> int:
        """Gives the stream for a draw, a count of calls or a key of the kernel that is called."""
        number = stream_of(op)
        own = (number,) if op.name == "draw" else (-2, site.counter, number)
        return site.tags.setdefault(number, self._tag((*site.place, *own)))

    def _tag(self, place: _Place) -> int:
        return self.by_place.setdefault(place, len(self.by_place))


def _place(calls: Sequence[ast.Call]) -> _Place:
    return tuple(n or 0 for call in calls for n in (call.end_lineno, call.end_col_offset))
