"""Writes statements as vector code, with branches and loops under masks.

A branch runs a cheap side in all lanes, and skips a costly one that no lane takes. A loop goes
round while any lane does, and the lanes that have left keep their values.
"""

from collections.abc import Sequence
from functools import reduce

from hawk import codegen
from hawk.codegen import llvm
from hawk.ir import NO_LIMIT, TRUE, Element, If, Loop, Op, Region, Statement, Type, Value, walk
from hawk_host.codegen import writer
from hawk_host.codegen.emitter import Emitter
from hawk_host.codegen.operations import write_operation
from hawk_host.codegen.scratch import needs_mask
from hawk_host.codegen.vectors import Mask, Parts
from hawk_host.codegen.writer import Carried

# Below this cost, testing whether any lane needs a side takes longer than running it.
_WORTH_SKIPPING = 10
# From this cost on, a rare side becomes a function of one vector, compiled once for all its uses.
_WORTH_OUTLINING = 12
# A loop of at most this cost in all ends within about a millisecond.
_UNPOLLED = 1 << 20
# A loop of no more iterations is not worth a second version.
_TOO_FEW = 8


def write_statements(emitter: Emitter, statements: Sequence[Statement], mask: Mask) -> None:
    """Writes statements, and binds their results. Only the lanes of `mask` have effects."""
    start = 0
    for i, statement in enumerate(statements):
        if emitter.out.block_length > writer.LONGEST_BLOCK:
            _end_block(emitter, statements[start:i])
            start = i
        if isinstance(statement, Op):
            write_operation(emitter, statement, mask)
        elif isinstance(statement, If):
            write = _divergent_branch if emitter.varies(statement.condition) else _uniform_branch
            for pair in zip(statement.results, write(emitter, statement, mask), strict=True):
                emitter.bind(*pair)
        elif conditions := _usually_true(emitter, statement, mask):
            _versioned_loop(emitter, statement, mask, conditions)
        else:
            _loop(emitter, statement, mask)


def _end_block(emitter: Emitter, done: Sequence[Statement]) -> None:
    """Ends a long block, and pins to it the results that its own statements do not use."""
    used = {operand for statement in done for operand in codegen.operands_of(statement)}
    loose = [v for s in done for v in s.results if emitter.varies(v) and v not in used]
    emitter.out.split([f"{emitter.type(v)} {part}" for v in loose for part in emitter.parts(v)])


def _side(emitter: Emitter, branch: If, side: Region, mask: Mask) -> list[Parts]:
    """Writes one side of a branch, and gives what it yields in the forms of the results."""
    write_statements(emitter, side.statements, mask)
    return [emitter.form(*pair) for pair in zip(side.yields, branch.results, strict=True)]


def _merged(
    emitter: Emitter, branch: If | Loop, blocks: list[str], *sides: list[Parts]
) -> list[Parts]:
    """The results of a branch, from what they are at the ends of two blocks."""
    return [
        [emitter.out.merge(emitter.type(result), blocks, *pair) for pair in zip(a, b, strict=True)]
        for result, a, b in zip(branch.results, *sides, strict=True)
    ]


def _uniform_branch(emitter: Emitter, branch: If, mask: Mask) -> list[Parts]:
    """Writes a branch that all lanes take alike, and gives its results."""
    out, sides, blocks = emitter.out, [], []
    yes, no, after = out.name(), out.name(), out.name()
    out.branch(emitter.scalar(branch.condition), yes, no, False if branch.rare else None)
    for block, side in ((yes, branch.then), (no, branch.otherwise)):
        out.enter(block)
        sides.append(_side(emitter, branch, side, mask))
        blocks.append(out.jump(after))
    out.enter(after)
    return _merged(emitter, branch, blocks, *sides)


def _divergent_branch(emitter: Emitter, branch: If, mask: Mask) -> list[Parts]:
    """Writes both sides of a branch under masks, and selects each lane's results."""
    out, vectors, condition = emitter.out, emitter.vectors, emitter.parts(branch.condition)
    merged: list[Parts] = [["zeroinitializer"] * emitter.shape.parts for _ in branch.results]
    is_open = [True] * len(merged)  # no side has given this result a value yet

    def run(side: Region, is_then: bool, lanes: Mask) -> None:
        if lanes and is_then and branch.rare and _is_worth_outlining(side):
            values = _outlined(emitter, side, lanes)
        else:
            values = _side(emitter, branch, side, lanes)
        for i, (result, value) in enumerate(zip(branch.results, values, strict=True)):
            if is_open[i]:
                merged[i], is_open[i] = value, codegen.is_undefined(side.yields[i])
            elif not codegen.is_undefined(side.yields[i]):
                pair = (value, merged[i]) if is_then else (merged[i], value)
                merged[i] = vectors.select(condition, *pair, result.type)

    # The side that may be skipped goes last, so that skipping it skips the selection too.
    for may_skip, is_then in sorted((_may_skip(branch, then), then) for then in (False, True)):
        side, lanes = branch.then if is_then else branch.otherwise, None
        if may_skip or side.statements:
            lanes = condition if is_then else vectors.op("not", Type.BOOL, condition)
            lanes = vectors.both(mask, lanes)
        if may_skip and lanes:
            before, likely = list(merged), False if is_then and branch.rare else None
            with out.when(vectors.any(lanes), likely) as blocks:
                run(side, is_then, lanes)
            merged[:] = _merged(emitter, branch, blocks, before, merged)
        else:
            run(side, is_then, lanes)
    return merged


def _may_skip(branch: If, is_then: bool) -> bool:
    """Whether a side runs only if some lane takes it."""
    if branch.rare:
        return is_then or not codegen.is_speculatable(branch.otherwise)
    side = branch.then if is_then else branch.otherwise
    return not codegen.is_speculatable(side) or codegen.cost(side.statements) >= _WORTH_SKIPPING


def _is_worth_outlining(region: Region) -> bool:
    is_costly = codegen.cost(region.statements) >= _WORTH_OUTLINING
    return bool(region.yields) and is_costly and codegen.is_self_contained(region)


def _outlined(emitter: Emitter, region: Region, mask: Parts) -> list[Parts]:
    """Writes a region as a function of one vector, calls it for each, and gives what it yields."""
    captured, out, mask_type = (
        codegen.free_variables(region),
        emitter.out,
        emitter.vectors.type(Type.BOOL),
    )
    types = [emitter.vectors.type(value.type) for value in region.yields]
    record = f"{{{', '.join(types)}}}"

    inner = Emitter(emitter.shape._replace(parts=1), emitter.module, emitter.analysis)
    for i, value in enumerate(captured):
        inner.bind(value, [f"%a{i}"])
    write_statements(inner, region.statements, ["%mask"])
    packed = "poison"
    for i, (type, yielded) in enumerate(zip(types, region.yields, strict=True)):
        (part,) = inner.parts(yielded)
        packed = inner.out.let(f"insertvalue {record} {packed}, {type} {part}, {i}")
    inner.out.do(f"ret {record} {packed}")
    parameters = "".join(f", {emitter.type(value)} %a{i}" for i, value in enumerate(captured))
    header = f"internal fastcc {record} @(ptr %control, {mask_type} %mask{parameters})"
    function = emitter.module.function(inner.out.text(header))

    calls = []
    for vector, lanes in enumerate(mask):
        arguments = f"ptr %control, {mask_type} {lanes}"
        for value in captured:
            given = emitter.parts(value)[vector] if emitter.varies(value) else emitter.scalar(value)
            arguments += f", {emitter.type(value)} {given}"
        calls.append(out.let(f"call fastcc {record} {function}({arguments})"))
    return [[out.let(f"extractvalue {record} {c}, {i}") for c in calls] for i in range(len(types))]


def _usually_true(emitter: Emitter, loop: Loop, mask: Mask) -> dict[Value | None, Parts]:
    """What an innermost loop over scratch selects by and does not change. None is its mask.

    A derivative's flags are such conditions, and so is the mask that a check leaves.
    """
    ops = [statement for statement in loop.body.statements if isinstance(statement, Op)]
    stores = [op.attribute for op in ops if op.name == "scratch_store"]
    if not stores or len(ops) < len(loop.body.statements) or emitter.analysis.diverges(loop):
        return {}
    if any(op.name == "most" or (op.name != "scratch_store" and not op.results) for op in ops):
        return {}
    if any(isinstance(op.attribute, Element) and op.name != "read" for op in ops):
        return {}
    outer = set(codegen.free_variables(loop.body)).difference(loop.arguments)
    tests = (op.operands[0] for op in ops if op.name == "select")
    found: dict[Value | None, Parts] = {
        test: emitter.parts(test) for test in tests if test in outer and emitter.varies(test)
    }
    if mask and any(needs_mask(emitter, array, mask) for array in stores):
        found[None] = mask
    return found if emitter.analysis.ranges.iterations[loop.arguments[0]] > _TOO_FEW else {}


def _versioned_loop(
    emitter: Emitter, loop: Loop, mask: Mask, conditions: dict[Value | None, Parts]
) -> None:
    """Writes a loop twice: for when the conditions hold in every lane, and for any other time."""
    out, vectors, blocks, sides = emitter.out, emitter.vectors, [], []
    usual, other, after = out.name(), out.name(), out.name()
    out.branch(vectors.all(reduce(vectors.both, conditions.values())), usual, other, True)
    for block in (usual, other):
        out.enter(block)
        for test, parts in conditions.items():
            if test is not None:
                emitter.bind(test, vectors.constant(TRUE) if block is usual else parts)
        _loop(emitter, loop, None if block is usual and None in conditions else mask)
        sides.append([emitter.form(result, result) for result in loop.results])
        blocks.append(out.jump(after))
    out.enter(after)
    for pair in zip(loop.results, _merged(emitter, loop, blocks, *sides), strict=True):
        emitter.bind(*pair)


def _loop(emitter: Emitter, loop: Loop, mask: Mask) -> None:
    """Writes a loop that goes round while any lane does, and binds its results."""
    out, vectors, diverges = emitter.out, emitter.vectors, emitter.analysis.diverges(loop)
    if diverges:
        limit, mask = _entering_lanes(emitter, loop, mask)
        enters = vectors.any(mask)
    else:
        limit, enters = loop.limit, out.op("icmp sgt", emitter.scalar(loop.limit), 0)

    (iteration, *arguments), (again, *following) = loop.arguments, loop.body.yields
    # A counter that the lanes share is carried only for the values with which they leave.
    counters = emitter.analysis.counters
    pairs = zip(arguments, loop.results[1:], strict=True)
    forms = [final if argument in counters else argument for argument, final in pairs]
    firsts = [emitter.form(*pair) for pair in zip(loop.initial, forms, strict=True)]
    made = vectors.integer(0)
    if diverges and mask and again == TRUE:
        # With no other way out, the number of iterations is known before the first.
        made = vectors.select(mask, emitter.parts(limit), made)
    body, after = out.name(), out.name()
    before = out.branch(enters, body, after)
    out.enter(body)
    counter = iterations = Carried(out, "i64", ["0"], before)
    carried = [
        Carried(out, emitter.type(form), first, before)
        for form, first in zip(forms, firsts, strict=True)
    ]
    if diverges and mask:
        active = Carried(out, vectors.type(Type.BOOL), mask, before)
        iterations, mask = Carried(out, vectors.type(Type.I64), made, before), active.parts

    emitter.bind_scalar(iteration, counter.parts[0])
    for argument, first, value in zip(arguments, loop.initial, carried, strict=True):
        if argument in counters and not emitter.varies(argument):
            emitter.bind_scalar(argument, _counted(emitter, first, counters[argument], iteration))
        else:
            emitter.bind(argument, value.parts)
    write_statements(emitter, loop.body.statements, mask)
    count = out.op("add nuw nsw", counter.parts[0], 1)
    nexts: dict[Carried, Parts] = {counter: [count]}
    nexts.update(zip(carried, map(emitter.form, following, forms), strict=True))

    tests = [] if _is_brief(emitter, loop) else [emitter.goes_on()]
    if limit != NO_LIMIT and not emitter.varies(limit):
        tests.append(out.op("icmp slt", count, emitter.scalar(limit)))
    if diverges and mask:
        counts = vectors.splat(count)
        nexts[iterations] = made if again == TRUE else counts
        # A lane that has left must keep what is used afterwards. The rest may turn to garbage.
        for value, result in zip([iterations, *carried], loop.results, strict=True):
            if result in emitter.analysis.used and not (value is iterations and again == TRUE):
                nexts[value] = vectors.select(mask, nexts[value], value.parts, result.type)
        if again != TRUE:
            mask = vectors.both(mask, emitter.parts(again))
        if emitter.varies(limit):
            mask = vectors.both(mask, vectors.op("lt", Type.I64, counts, emitter.parts(limit)))
        nexts[active] = mask
        tests.append(vectors.any(mask))
    elif again != TRUE:
        tests.append(emitter.scalar(again))
    last = out.loop_back(tests, body, after)
    for value, parts in nexts.items():
        value.close(parts, last)

    # A result is its first value if the loop was passed by, and otherwise its last.
    out.enter(after)
    finals = [
        [out.merge(v.type, (before, last), *pair) for pair in zip(v.first, nexts[v], strict=True)]
        for v in (iterations, *carried)
    ]
    varied = [diverges, *map(emitter.varies, forms)]
    for result, parts, varies in zip(loop.results, finals, varied, strict=True):
        if varies:
            emitter.bind(result, parts)
        else:
            emitter.bind_scalar(result, parts[0])


def _counted(emitter: Emitter, first: Value, step: int, iteration: Value) -> str:
    """The scalar of a counter in some iteration."""
    out, type = emitter.out, llvm.spelling(first.type)
    way = out.op("mul", emitter.scalar(iteration), Type.I64.wrap(step))
    if type != "i64":
        way = out.let(f"trunc i64 {way} to {type}")
    return out.op("add", emitter.scalar(first), way, type)


def _is_brief(emitter: Emitter, loop: Loop) -> bool:
    """Whether a loop is an innermost one over scratch, and soon over, so that it need not poll."""
    analysis = emitter.analysis
    if not analysis.lives or any(isinstance(inner, Loop) for inner in walk(loop.body)):
        return False
    iterations = analysis.ranges.iterations[loop.arguments[0]]
    return iterations * (1 + codegen.cost(loop.body.statements)) <= _UNPOLLED


def _entering_lanes(emitter: Emitter, loop: Loop, mask: Mask) -> tuple[Value, Parts]:
    """A divergent loop's limit without its conditions, and the lanes that enter the loop."""
    vectors, (conditions, limit) = emitter.vectors, emitter.analysis.split_limit(loop.limit)
    if not all(map(emitter.knows, [*conditions, limit])):
        conditions, limit = [], loop.limit
    for condition in conditions:
        mask = vectors.both(mask, emitter.parts(condition))
    if mask is None or limit != NO_LIMIT:
        positive = vectors.op("lt", Type.I64, vectors.integer(0), emitter.parts(limit))
        mask = vectors.both(mask, positive)
    return limit, mask
