"""Numbers a finished kernel's random streams. `hawk.passes.draws` then counts their draws."""

from collections.abc import Mapping

from hawk.frontend.evaluate.pairing import Pairing
from hawk.frontend.evaluate.streams import Streams
from hawk.ir import Const, If, Loop, Op, Region, Statement, Type, ops_named
from hawk.ir.builder import Block
from hawk.passes.draws import is_stream_key, stream_keys, stream_of


def number_streams(streams: Streams, block: Block) -> None:
    """Number the streams in `block` in source order, whichever unrolling has met first.

    The streams of derivatives come last, so that a call of one changes no other's draws.
    """
    body = block.region(())
    drawn = {*map(stream_of, ops_named(body, "draw"))}
    tags = [stream.tag for _, stream in sorted(streams.by_place.items())]
    aliases, needless = Pairing(body, [*streams.sites.values()]).shared()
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
