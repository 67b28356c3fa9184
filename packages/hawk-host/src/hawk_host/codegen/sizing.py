"""Chooses a kernel's vectors and its tile, and bounds its work. None of that changes a result."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator

from hawk.codegen import (
    Analysis,
    Storage,
    carried_arrays,
    cost,
    free_variables,
    operands_of,
    regions_of,
)
from hawk.errors import BadValue
from hawk.ir import (
    Const,
    If,
    Loop,
    Op,
    Program,
    Region,
    Row,
    Statement,
    Type,
    Value,
    ops_named,
    walk,
)
from hawk_host.codegen.abi import LINE
from hawk_host.codegen.processor import Processor
from hawk_host.codegen.vectors import Shape

MOST_LANES = 64  # a refilling kernel keeps one bit of a word for each
_MOST_PARTS = 4  # more would spill more than they hide
_MOST_STEADY = 6  # for a loop of little state that all lanes leave together, and so never stalls
_MOST_COMPILED = 4000  # a larger kernel gets fewer vectors, since each is compiled anew
_ISSUED_PER_CYCLE = 3
_FEW_ITERATIONS, _LONGEST_SWEEP = 3, 1 << 24
_SPARE_REGISTERS = 3  # for what a loop computes on its way
_TILE_BYTES = 1 << 16
# The bytes of scratch that each cache can keep, and the fewest vectors to take for its sake.
_CACHES = (28 << 10, 3), (384 << 10, 2), (4 << 20, 1)
_MOST_SCRATCH = 1 << 25  # bytes for a thread, unless one sample needs more


def choose_shape(analysis: Analysis, processor: Processor) -> Shape:
    """The vectors for a program. `HAWK_HOST_VECTORS=4x2` asks for two of four lanes."""
    bits = 32 if _is_single(analysis.program) else 64
    mask_bits = 1 if processor.unit == "AVX-512" else bits  # which has mask registers
    if asked := os.environ.get("HAWK_HOST_VECTORS"):
        match = re.fullmatch(r"(1|2|4|8|16|32|64)x([1-8])", asked)
        if not match or int(match[1]) * int(match[2]) > MOST_LANES:
            raise BadValue(
                f"HAWK_HOST_VECTORS is {asked!r}; write it as 4x2: a power of two of lanes, times "
                f"1 to 8 vectors, and at most {MOST_LANES} lanes in all"
            )
        # LLVM ends the process when it passes a mask register of one lane to a function.
        return Shape(int(match[1]), int(match[2]), bits if match[1] == "1" else mask_bits)
    width = processor.vector_bits // bits
    parts = min(_parts(analysis, processor), MOST_LANES // width)
    width, parts = _fitted(analysis, width, parts)
    return Shape(width, parts, bits if width == 1 else mask_bits)


def _is_single(program: Program) -> bool:
    """Whether it computes in float32. A solve's times are float64 even then."""
    types = Counter(result.type for statement in walk(program.body) for result in statement.results)
    is_mixed = any(slot.type is Type.F64 for slot in program.slots)
    return types[Type.F32] > (types[Type.F64] if is_mixed else 0)


def _fitted(analysis: Analysis, width: int, parts: int) -> tuple[int, int]:
    """Fewer vectors, and at last fewer lanes, if each lane has much scratch."""
    scratch = Storage(analysis.lives).size
    for room, fewest in _CACHES[-1:] if _is_reverse(analysis) else _CACHES:
        fitting = room // max(scratch * width, 1)
        if fitting >= min(fewest, parts):
            return width, min(fitting, parts)
    while width > 1 and scratch * width > _MOST_SCRATCH:
        width //= 2
    return width, 1


def _is_reverse(analysis: Analysis) -> bool:
    """Whether its scratch has stacks of checkpoints, of which little is in use at a time."""
    return "most" in analysis.operations


def _parts(analysis: Analysis, processor: Processor) -> int:
    """Chooses how many vectors a value spans: enough to hide the latency of the longest chain."""
    whole = Region(tuple(analysis.rest), ())
    loop = max(_weighed_loops(analysis, whole, 1), key=lambda pair: pair[0], default=(0, None))[1]
    hot, most = loop.body if loop else whole, _MOST_PARTS
    work = max(cost(hot.statements), 1)
    wanted = math.ceil(_ISSUED_PER_CYCLE * _latency(hot, {}) / work)
    if loop is None:  # the processor overlaps short passes by itself
        fill_a_line = 8 * LINE // processor.vector_bits
        wanted = max(min(wanted, 1 + work // 16), fill_a_line)
    elif not analysis.diverges(loop) and _MOST_STEADY * len(loop.initial) < processor.registers:
        wanted, most = 2 * wanted, _MOST_STEADY
    if loop and analysis.lives and not _is_reverse(analysis):
        # A loop over scratch is short of loads, and has none to spare for what would spill.
        held = analysis.varying.intersection([*free_variables(loop.body), *loop.arguments])
        most = min(most, max(2, (processor.registers - _SPARE_REGISTERS) // max(len(held), 1)))
    # A gather's cost says how long it runs. Most accesses to scratch compile to one instruction.
    accesses = [*ops_named(whole, "scratch_load", "scratch_store", "load_at")]
    size = cost(analysis.rest) - cost(accesses) + len(accesses)
    return max(1, min(wanted, most, _MOST_COMPILED // max(size, 1)))


def _weighed_loops(analysis: Analysis, region: Region, weight: int) -> Iterator[tuple[int, Loop]]:
    """Yields each loop with its vector work. A sweep has its length, and others a guess."""
    for statement in region.statements:
        inside = weight
        if isinstance(statement, Loop):
            length = int(statement.limit.value) if isinstance(statement.limit, Const) else 0
            inside *= length if analysis.lives and 0 < length <= _LONGEST_SWEEP else _FEW_ITERATIONS
            yield inside * _own_work(analysis, statement.body), statement
        for inner in _usual_regions(statement):
            yield from _weighed_loops(analysis, inner, inside)


def _usual_regions(statement: Statement) -> tuple[Region, ...]:
    """The regions of a statement, less a rare side."""
    is_rare = isinstance(statement, If) and statement.rare
    return regions_of(statement)[1:] if is_rare else regions_of(statement)


def _own_work(analysis: Analysis, region: Region) -> int:
    """The cost of a region's vector operations, outside its loops and its rare branches."""
    ops = (s for s in region.statements if isinstance(s, Op))
    branches = (s for s in region.statements if isinstance(s, If) and not s.rare)
    own = cost(op for op in ops if not analysis.varying.isdisjoint(op.results))
    return own + sum(_own_work(analysis, side) for one in branches for side in regions_of(one))


def _latency(region: Region, ready: dict[Value, int]) -> int:
    """Roughly the cycles that a region's longest chain of dependent operations takes."""
    longest = 0
    for statement in region.statements:
        cycles = max((ready.get(value, 0) for value in operands_of(statement)), default=0)
        if isinstance(statement, Op):
            steps = cost([statement])
            is_float = any(result.type.is_float for result in statement.results)
            cycles += steps + 3 if steps and is_float else steps
        else:
            usual = _usual_regions(statement)
            yielded = (ready.get(value, 0) for inner in usual for value in inner.yields)
            cycles = max(cycles, *(_latency(inner, ready) for inner in usual), *yielded)
        ready.update(dict.fromkeys(statement.results, cycles))
        longest = max(longest, cycles)
    return longest


def choose_tile(analysis: Analysis, lanes: int) -> int:
    """Chooses the samples in a tile, so that its buffers and queues fit the nearest cache."""
    planes = (slot for slot in analysis.program.slots if not (slot.axes or slot.role.is_shared))
    rows = sum(math.prod(slot.shape) for slot in planes) * (4 if analysis.refilled else 1)
    rows += sum(one.life.array.size * (one.enters + one.leaves) for one in carried_arrays(analysis))
    return max(1, min(1024, _TILE_BYTES // (8 * max(rows, 1))) // lanes) * lanes


class WorkBound:
    """At most how many simple instructions one sample takes in a region, or infinity."""

    def __init__(self, analysis: Analysis, region: Region) -> None:
        self.straight = 1
        self.loops: list[tuple[Row | float, WorkBound]] = []
        pending = list(region.statements)
        while pending:
            statement = pending.pop()
            if isinstance(statement, Loop):
                body = WorkBound(analysis, statement.body)
                self.loops.append((_most_iterations(analysis, statement), body))
            elif isinstance(statement, If):
                pending += statement.then.statements + statement.otherwise.statements
            else:
                self.straight += cost([statement])

    @property
    def varies(self) -> bool:
        """Whether it depends on a param."""
        return any(isinstance(limit, Row) or body.varies for limit, body in self.loops)

    def __call__(self, param: Callable[[Row], int]) -> float:
        """The bound, given a function that reads a param."""
        total = float(self.straight)
        for limit, body in self.loops:
            iterations = param(limit) if isinstance(limit, Row) else limit
            total += iterations * body(param) if iterations > 0 else 0
        return total


def _most_iterations(analysis: Analysis, loop: Loop) -> Row | float:
    """A loop's limit: a number, the param that holds it, or infinity."""
    limit = analysis.split_limit(loop.limit)[1]
    if isinstance(limit, Const):
        return limit.value
    origin = analysis.origins.get(limit)
    if origin and isinstance(origin.attribute, Row) and origin.attribute.slot in analysis.params:
        return origin.attribute
    return analysis.ranges.iterations[loop.arguments[0]] if analysis.lives else math.inf
