"""Turns each `draw` into arithmetic, by counting a stream's draws along a sample's path.

    key     = the low half of philox(counter = stream + 2**32 * position, key = seed)
    counter = count // 2 + 2**40 * step + 2**80 * sample
    bits    = the low half of philox(counter, key) for an even count, and the high for an odd

Stored runs resume on this layout, so it stays. A derivative is made after the counting, and has no
`draw`. Its streams are found by their keys, the only Philox blocks with a constant counter.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hawk.errors import BadValue
from hawk.ir import Const, If, Loop, Op, Program, Region, Role, Slot, Type, Value, ops_named, walk
from hawk.ir.builder import Builder
from hawk.ir.copier import Threader, rewrite
from hawk.ir.nodes import ops_in, regions_of
from hawk.ir.operations import OPERATIONS
from hawk.passes.simplify import simplify

__all__ = ["MAX_STEPS", "POSITION", "require_distinct_steps", "seeded_ops"]

#: The counter has room for so many samples, steps of each, and draws of a stream in one step.
MAX_SAMPLES, MAX_STEPS, MAX_COUNT = 1 << 48, 1 << 40, 1 << 41
#: The position that a graph gives a node. No parameter can have that name.
POSITION = Slot(".position", Role.PARAM, Type.I64)
#: Whether each stream's count is odd, or None if only a run can tell.
_Parities = dict[int, bool | None]


def is_stream_key(op: Op) -> bool:
    """Tells whether an operation makes the key of a stream whose position is not set yet."""
    return op.name == "philox_low" and isinstance(op.operands[0], Const)


def stream_keys(region: Region) -> Iterator[Op]:
    """Yields the operations that make the keys of counted streams."""
    return filter(is_stream_key, ops_named(region, "philox_low"))


def seeded_ops(region: Region) -> Iterator[Op]:
    """Yields the draws and the keys. The last operand of each is its seed."""
    return (op for op in ops_in(*region.statements) if op.name == "draw" or is_stream_key(op))


def stream_of(op: Op) -> int:
    """Gives the number of the stream of a `draw`, a `calls` or a key."""
    if op.attribute is not None:
        return int(op.attribute[0])
    assert isinstance(op.operands[0], Const)
    return int(op.operands[0].value)


def count_draws(kernel: Program) -> Program:
    """Gives the kernel with no `draw` and no `calls`."""
    numbers = [*map(stream_of, ops_named(kernel.body, "draw", "calls"))]
    if not numbers:
        return kernel
    invariant, seeds = invariant_values(kernel.body), defaultdict[int, set[Value | None]](set)
    for op in ops_named(kernel.body, "draw"):
        seed = op.operands[0]
        seeds[stream_of(op)].add(seed if isinstance(seed, Const) else invariant.get(seed))
    fixed_seed = {stream for stream, own in seeds.items() if len(own) == 1 and None not in own}
    counter = _Counter(numbers, fixed_seed)
    _find_parities(kernel.body, dict.fromkeys(numbers, False), counter.is_odd)
    stored = counter.inline(kernel.body)
    for number, most in _most_counts(kernel.body).items():
        if most > MAX_COUNT:
            counter.check(number)
    return simplify(replace(kernel, body=counter.builder.block.region(stored)))


def require_distinct_steps(who: str, steps: int) -> None:
    """Refuses a run of more steps than the counter has room for."""
    if steps > MAX_STEPS:
        raise BadValue(
            f"{who}: random numbers are distinct only for 2**40 steps or launches; start a new run "
            "from the state, with another seed"
        )


def _most_counts(region: Region) -> Counter[int]:
    """Gives the most draws that each stream can make, by the limits of the loops."""
    counts = Counter[int]()
    for statement in region.statements:
        if isinstance(statement, Op) and statement.name == "draw":
            counts[stream_of(statement)] += 1
        limit = statement.limit if isinstance(statement, Loop) else _word(1)
        count = int(limit.value) if isinstance(limit, Const) else Type.I64.highest
        for inner in regions_of(statement):
            counts.update({number: count * most for number, most in _most_counts(inner).items()})
    return counts


def _find_parities(region: Region, now: _Parities, found: dict[Value, bool | None]) -> _Parities:
    """Notes whether each draw's count is odd, where all paths agree. Gives that at the end."""
    for statement in region.statements:
        match statement:
            case Op("draw" | "calls", _, (result,)):
                found[result] = is_odd = now[stream_of(statement)]
                now = now | {stream_of(statement): None if is_odd is None else not is_odd}
            case If(then=then, otherwise=otherwise):
                now = _agreed(*(_find_parities(side, now, found) for side in (then, otherwise)))
            case Loop(body=body):
                while (after := _agreed(now, _find_parities(body, now, found))) != now:
                    now = after
    return now


def _agreed(a: _Parities, b: _Parities) -> _Parities:
    return a if a is b else {stream: own if own == b[stream] else None for stream, own in a.items()}


def at_position(counted: Program, position: int) -> Program:
    """Gives a kernel the streams of its place in a list."""
    if not position or not any(stream_keys(counted.body)):
        return counted
    return rewrite(counted, partial(_move_key, _word(position << 32)))


def with_position(counted: Program) -> Program:
    """Makes a program that draws take the param `POSITION`, so one binary serves any node."""
    if not any(stream_keys(counted.body)):
        return counted
    builder = Builder()
    position = builder.op("load", type=POSITION.type, attribute=POSITION.rows[0])
    offset = builder.op("shl", builder.op("bitcast", position, type=Type.U64), _word(32))
    return rewrite(counted, partial(_move_key, offset), [POSITION], builder)


def _move_key(offset: Value, builder: Builder, op: Op, operands: list[Value]) -> None:
    """Adds an offset to the counter of a stream's key, which is then copied as usual."""
    if is_stream_key(op):
        operands[0] = builder.op("add", offset, operands[0])


def invariant_values(body: Region) -> dict[Value, Value]:
    """Gives the values that no loop changes, each with one that stands for all its equals."""
    fixed: dict[Value, Value] = {}
    first: dict[Hashable, Value] = {}
    outermost = {result for statement in body.statements for result in statement.results}
    for statement in walk(body):
        fixed.update({result: result for result in statement.results if result in outermost})
        if isinstance(statement, Op) and OPERATIONS[statement.name].is_pure:
            operands = [v if isinstance(v, Const) else fixed.get(v) for v in statement.operands]
            if all(operand is not None for operand in operands):
                (result,) = statement.results
                key = statement.name, result.type, statement.attribute, *operands
                fixed[result] = first.setdefault(key, result)
    return fixed


def _word(value: int) -> Const:
    return Const(Type.U64, value)


class _Counter(Threader):
    """Keeps each stream's count, and after an odd count the spare half of its last block.

    Only the streams in `fixed_seed` can use that half: another's seed may have changed since.
    """

    def __init__(self, numbers: list[int], fixed_seed: set[int]) -> None:
        parts = ((number, part) for number in sorted(numbers) for part in ("count", "spare"))
        super().__init__(Builder(), dict.fromkeys(parts, _word(0)))
        self.fixed_seed = fixed_seed
        self.is_odd: dict[Value, bool | None] = {}

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name not in ("draw", "calls"):
            return super().op(op, operands)
        number = stream_of(op)
        count = self.state[number, "count"]
        is_odd = self.is_odd[op.results[0]]
        result = self._bits(number, operands[0], count, is_odd) if op.name == "draw" else count
        self.state[number, "count"] = self.builder.op("add", count, _word(1))
        return [result]

    def check(self, number: int) -> None:
        """Writes a check that a stream's count has stayed within its bits."""
        fits = self.builder.op("le", self.state[number, "count"], _word(MAX_COUNT))
        message = "a generator has made over 2**41 draws in one step; spread them over more steps"
        self.builder.check(fits, message)

    def _bits(self, number: int, seed: Value, count: Value, known: bool | None) -> Value:
        """Writes one draw. `known` tells whether its count is odd, if that is known."""
        builder, spare = self.builder, self.state[number, "spare"]
        is_odd: Value = Const(Type.BOOL, bool(known))
        if known is None:
            is_odd = builder.op("ne", builder.op("and", count, _word(1)), _word(0))
        if number in self.fixed_seed and known and not isinstance(count, Const):
            return spare
        if number in self.fixed_seed and not isinstance(is_odd, Const):
            fresh = builder.region(partial(self._block, number, seed, count))
            bits, spare = builder.branch(is_odd, Region((), (spare, spare)), fresh)
        else:
            low, spare = self._block(number, seed, count)
            bits = builder.select(is_odd, spare, low)
        self.state[number, "spare"] = spare
        return bits

    def _block(self, number: int, seed: Value, count: Value) -> list[Value]:
        """Writes the Philox block that holds a draw, and gives its two halves."""
        op = self.builder.op
        key = op("philox_low", _word(number), _word(0), seed)
        step, sample = (op("bitcast", op(name), type=Type.U64) for name in ("step", "sample"))
        low = op("or", op("shl", step, _word(40)), op("shr", count, _word(1)))
        high = op("or", op("shl", sample, _word(16)), op("shr", step, _word(24)))
        return [op(half, low, high, key) for half in ("philox_low", "philox_high")]
