"""A kernel's random streams, and their numbers. `hawk.passes.draws` counts their draws."""

import ast
from collections.abc import Mapping, Sequence

from hawk.definition import Definition
from hawk.frontend.evaluate.pairing import CallSite, Pairing
from hawk.frontend.values.model import shown_as
from hawk.ir.builder import Block
from hawk.ir.nodes import Const, If, Loop, Op, Region, Statement, ops_named
from hawk.ir.types import Type
from hawk.passes.draws import is_stream_key, stream_keys, stream_of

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


class Streams:
    """One stream for each place in the source, as it would be with its helpers written out."""

    def __init__(self) -> None:
        self._by_place: dict[_Place, RandomStream] = {}
        self._sites: dict[tuple[_Place, Definition], CallSite] = {}

    def at(self, calls: Sequence[ast.Call]) -> RandomStream:
        """The stream of the `rng` that these nested calls lead to."""
        return self._stream(_place(calls))

    def site(self, calls: Sequence[ast.Call], kernel: Definition) -> CallSite:
        """The place where the last of these nested calls calls `kernel`."""
        place = _place(calls)
        if (place, kernel) not in self._sites:
            counter = self._stream((*place, -1, len(self._sites))).tag
            self._sites[place, kernel] = CallSite(kernel, place, counter)
        return self._sites[place, kernel]

    def tag_within(self, site: CallSite, op: Op) -> int:
        """Gives the stream for a draw, a count of calls or a key of the kernel that is called."""
        number = stream_of(op)
        own = (number,) if op.name == "draw" else (-2, site.counter, number)
        return site.tags.setdefault(number, self._stream((*site.place, *own)).tag)

    def _stream(self, place: _Place) -> RandomStream:
        return self._by_place.setdefault(place, RandomStream(len(self._by_place)))

    def number(self, block: Block) -> None:
        """Number them as the source orders them: unrolling may change which is met first.

        The streams of derivatives come last, so that a call of one changes no other's draws.
        """
        if not self._by_place:
            return
        body = block.region(())
        drawn = {*map(stream_of, ops_named(body, "draw"))}
        tags = [stream.tag for _, stream in sorted(self._by_place.items())]
        aliases, needless = Pairing(body, [*self._sites.values()]).shared()
        used = {*map(stream_of, ops_named(body, "calls"))} - needless
        used |= {aliases.get(tag, tag) for tag in map(stream_of, stream_keys(body))}
        order = [tag for tag in tags if tag in drawn] + [tag for tag in tags if tag in used - drawn]
        numbers = {tag: number for number, tag in enumerate(order)}
        numbers |= {tag: numbers[other] for tag, other in aliases.items() if other in numbers}
        block.statements[:] = _numbered(body, numbers).statements


def _place(calls: Sequence[ast.Call]) -> _Place:
    return tuple(n or 0 for call in calls for n in (call.end_lineno, call.end_col_offset))


def _numbered(region: Region, numbers: Mapping[int, int]) -> Region:
    """The region with each stream's tag replaced by its number."""

    def one(statement: Statement) -> Statement:
        match statement:
            case If(then=then, otherwise=otherwise):
                then, otherwise = _numbered(then, numbers), _numbered(otherwise, numbers)
                return statement._replace(then=then, otherwise=otherwise)
            case Loop(body=body):
                return statement._replace(body=_numbered(body, numbers))
            case Op("calls", _, results) if stream_of(statement) not in numbers:
                return Op("convert", (Const(Type.U64, 0),), results)
            case Op("draw" | "calls"):
                return statement._replace(attribute=(str(numbers[stream_of(statement)]),))
            case Op(_, (_, *others)) if is_stream_key(statement):
                number = Const(Type.U64, numbers[stream_of(statement)])
                return statement._replace(operands=(number, *others))
        return statement

    return Region(tuple(map(one, region.statements)), region.yields)
