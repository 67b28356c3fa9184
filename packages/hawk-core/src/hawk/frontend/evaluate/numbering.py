"""Numbers a finished kernel's random streams. `hawk.passes.draws` then counts their draws.

The call of a derivative gets the streams of the call of its value, and so repeats those draws.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from hawk.frontend.evaluate.streams import CallSite, Streams
from hawk.frontend.refusal import Refusal
from hawk.ir import Const, If, Loop, Op, Region, Statement, Type, Value, ops_named
from hawk.ir.builder import Block
from hawk.ir.nodes import regions_of
from hawk.passes.derived_draws import DrawRelation, are_distinct_seeds, draw_relation, lowest_order
from hawk.passes.draws import invariant_values, is_stream_key, seeded_ops, stream_keys, stream_of


def number_streams(streams: Streams, block: Block) -> None:
    """Numbers the streams in `block` in source order, whichever unrolling has met first.

    The streams of derivatives come last, so that a call of one changes no other's draws.
    """
    body = block.region(())
    drawn = {*map(stream_of, ops_named(body, "draw"))}
    tags = [tag for _, tag in sorted(streams.by_place.items())]
    aliases, needless = _Pairing(body, [*streams.sites.values()]).shared()
    used = {*map(stream_of, ops_named(body, "calls"))} - needless
    used |= {aliases.get(tag, tag) for tag in map(stream_of, stream_keys(body))}
    order = [tag for tag in tags if tag in drawn] + [tag for tag in tags if tag in used - drawn]
    numbers = {tag: number for number, tag in enumerate(order)}
    numbers |= {tag: numbers[other] for tag, other in aliases.items() if other in numbers}
    block.statements[:] = _numbered(body, numbers).statements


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


class _Call(NamedTuple):
    """One call of a kernel that draws."""

    site: CallSite
    op: Op
    is_looped: bool
    #: Each by a value that stands for its equals, or None if a loop may change it.
    seeds: frozenset[Value | None]


class _Pairing:
    """The calls of kernels that draw, in a body whose streams still have their tags."""

    def __init__(self, body: Region, sites: Sequence[CallSite]) -> None:
        fixed, seeds = invariant_values(body) if sites else {}, defaultdict(set)
        for op in seeded_ops(body):
            seed = op.operands[-1]
            seeds[stream_of(op)].add(seed if isinstance(seed, Const) else fixed.get(seed))
        by_tag, self.calls = {site.counter: site for site in sites}, list[_Call]()
        for op, is_looped in _counts(body):
            if site := by_tag.get(stream_of(op)):
                own = frozenset(seed for tag in site.tags.values() for seed in seeds[tag])
                self.calls.append(_Call(site, op, is_looped, own))
        self.derivatives = [c for c in self.calls if any(stream_keys(c.site.kernel.program.body))]
        #: The draws of the body itself and of its helpers, and those of the kernels that it calls.
        self.draws = [(op, seeds[stream_of(op)]) for op in ops_named(body, "draw")]

    def shared(self) -> tuple[dict[int, int], set[int]]:
        """Gives the value's stream for each of a derivative's, and the needless counters."""
        aliases: dict[int, int] = {}
        needless = {call.site.counter for call in self.calls if call not in self.derivatives}
        for call in self.derivatives:
            if value := self._value_of(call):
                needless.add(call.site.counter)
                aliases |= {tag: value.site.tags.get(n, tag) for n, tag in call.site.tags.items()}
        return aliases, needless

    def _value_of(self, call: _Call) -> _Call | None:
        """The call whose draws a derivative's call must repeat, if there is one."""
        relation = partial(draw_relation, call.site.kernel)
        values = [v for v in self.calls if relation(v.site.kernel) is DrawRelation.DERIVED]
        self._require_no_other_value(call, values)
        values = [value for value in values if not are_distinct_seeds(call.seeds, value.seeds)]
        alike = [value for value in values if None not in call.seeds and call.seeds <= value.seeds]
        values = alike or values
        values = [values[i] for i in lowest_order([value.site.kernel for value in values])]
        if not values:
            return None
        if len(values) > 1 or self._repeats(values[0]) or (not alike and self._repeats(call)):
            raise _unpaired(call, f"{values[0].site.kernel.program.name!r} is called here too")
        return values[0]

    def _repeats(self, call: _Call) -> bool:
        """Whether a call may run more than once."""
        return call.is_looped or sum(c.site.place == call.site.place for c in self.calls) > 1

    def _require_no_other_value(self, call: _Call, values: Sequence[_Call]) -> None:
        """Refuses a draw of the derivative's own code that no call of its kernel makes."""
        body = call.site.kernel.program.body
        lines = {op.location for op in stream_keys(body)}
        lines -= {op.location for op in ops_named(body, "draw")}
        known = {tag for value in values for tag in value.site.tags.values()}
        for op, seeds in self.draws:
            is_other = op.location in lines and stream_of(op) not in known
            if is_other and not are_distinct_seeds(call.seeds, seeds):
                raise _unpaired(call, f"the draw at {op.location} is made here too")


def _unpaired(call: _Call, cause: str) -> Refusal:
    return Refusal(
        f"{call.site.kernel.program.name!r}, called at {call.op.location}, is a derivative of code "
        f"that draws, and {cause}, so it is not clear which draws it should repeat; make a small "
        "kernel that calls the original kernel and its derivative once each, and call that"
    )


def _counts(region: Region, *, is_looped: bool = False) -> Iterator[tuple[Op, bool]]:
    """Yields each `calls`, and whether it is in a loop."""
    for statement in region.statements:
        if isinstance(statement, Op) and statement.name == "calls":
            yield statement, is_looped
        for inner in regions_of(statement):
            yield from _counts(inner, is_looped=is_looped or isinstance(statement, Loop))
