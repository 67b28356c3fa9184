"""An `if` in vector code: run a cheap side in all lanes, and skip a costly one that none takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hawk.codegen.analysis import cost, is_speculative
from hawk.ir.nodes import If, Op, Region, free_variables, is_undefined, walk
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.types import Type
from hawk_host.codegen.vectors import Parts

if TYPE_CHECKING:
    from hawk_host.codegen.emitter import Emitter, Mask

# Below this cost, testing whether any lane needs a side takes longer than running it.
_WORTH_SKIPPING = 10
# From this cost on, a rare side becomes a function of one vector, compiled once for all its uses.
_WORTH_A_CALL = 12


def emit(emitter: Emitter, branch: If, mask: Mask) -> None:
    if emitter.varies(branch.condition):
        results = _divergent(emitter, branch, mask)
    else:
        results = _uniform(emitter, branch, mask)
    for result, value in zip(branch.results, results, strict=True):
        emitter.bind(result, value)


def _joined(emitter: Emitter, branch: If, *ways: tuple[list[Parts], str]) -> list[Parts]:
    (one, one_block), (other, other_block) = ways
    return [
        [
            emitter.out.phi(emitter.type(result), (a, one_block), (b, other_block)).name
            for a, b in zip(one[i], other[i], strict=True)
        ]
        for i, result in enumerate(branch.results)
    ]


def _uniform(emitter: Emitter, branch: If, mask: Mask) -> list[Parts]:
    out, ways = emitter.out, []
    yes, no, after = out.name(), out.name(), out.name()
    out.branch(emitter.scalar(branch.condition), yes, no, False if branch.rare else None)
    for block, region in ((yes, branch.then), (no, branch.otherwise)):
        out.enter(block)
        ways.append((emitter.region(region, mask, branch.results), out.jump(after)))
    out.enter(after)
    return _joined(emitter, branch, *ways)


def _divergent(emitter: Emitter, branch: If, mask: Mask) -> list[Parts]:
    out, vectors, condition = emitter.out, emitter.vectors, emitter.parts(branch.condition)
    merged: list[Parts] = [["zeroinitializer"] * emitter.shape.parts for _ in branch.results]
    is_open = [True] * len(merged)  # no side has given this result a value yet

    def run(region: Region, is_then: bool, lanes: Mask) -> None:
        if lanes and is_then and branch.rare and _is_worth_a_call(region):
            values = _called(emitter, region, lanes)
        else:
            values = emitter.region(region, lanes, branch.results)
        for i, (result, value) in enumerate(zip(branch.results, values, strict=True)):
            if is_open[i]:
                merged[i], is_open[i] = value, is_undefined(region.yields[i])
            elif not is_undefined(region.yields[i]):
                pair = (value, merged[i]) if is_then else (merged[i], value)
                merged[i] = vectors.op("select", result.type, condition, *pair)

    # The side that may be skipped goes last, so that skipping it skips the selection too.
    sides = [(branch.otherwise, False), (branch.then, True)]
    for region, is_then in sorted(sides, key=lambda side: _is_skipped(branch, *side)):
        if not _is_skipped(branch, region, is_then) and not region.statements:
            run(region, is_then, None)
            continue
        lanes = condition if is_then else vectors.op("not", Type.BOOL, condition)
        lanes = vectors.both(mask, lanes)
        if not _is_skipped(branch, region, is_then):
            run(region, is_then, lanes)
            continue
        before = list(merged)
        with out.when(vectors.any(lanes), False if is_then and branch.rare else None) as ways:
            run(region, is_then, lanes)
        merged[:] = _joined(emitter, branch, (before, ways[0]), (merged, ways[1]))
    return merged


def _is_skipped(branch: If, region: Region, is_then: bool) -> bool:
    if branch.rare and is_then:
        return True
    return not is_speculative(region) or (not branch.rare and cost(region) >= _WORTH_SKIPPING)


def _is_worth_a_call(region: Region) -> bool:
    """A function is given nothing of the launch but the control block."""
    ops = (op for op in walk(region) if isinstance(op, Op))
    is_plain = all(
        OPERATIONS[op.name].category is Category.PRIMITIVE or op.name == "gather" for op in ops
    )
    return bool(region.yields) and is_plain and cost(region) >= _WORTH_A_CALL


def _called(emitter: Emitter, region: Region, mask: Parts) -> list[Parts]:
    captured, out = free_variables(region), emitter.out
    mask_type = emitter.vectors.type(Type.BOOL)
    types = [emitter.vectors.type(value.type) for value in region.yields]
    record = f"{{{', '.join(types)}}}"

    inner = emitter.aside()
    for i, value in enumerate(captured):
        inner.bind(value, [f"%a{i}"])
    inner.statements(region.statements, ["%mask"])
    packed = "poison"
    for i, (type, yielded) in enumerate(zip(types, region.yields, strict=True)):
        packed = inner.out.let(
            f"insertvalue {record} {packed}, {type} {inner.parts(yielded)[0]}, {i}"
        )
    inner.out.do(f"ret {record} {packed}")
    parameters = "".join(f", {emitter.type(value)} %a{i}" for i, value in enumerate(captured))
    header = f"internal fastcc {record} @(ptr %control, {mask_type} %mask{parameters})"
    function = emitter.module.function(inner.out.text(header))

    records = []
    for part, lanes in enumerate(mask):
        arguments = f"ptr {emitter.context.control}, {mask_type} {lanes}"
        for value in captured:
            given = emitter.parts(value)[part] if emitter.varies(value) else emitter.scalar(value)
            arguments += f", {emitter.type(value)} {given}"
        records.append(out.let(f"call fastcc {record} {function}({arguments})"))
    return [
        [out.let(f"extractvalue {record} {r}, {i}") for r in records] for i in range(len(types))
    ]
