"""Folds constants, shares repeated operations and drops whatever no store or effect needs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import compress
from typing import TypeVar

from hawk.ir import If, Loop, Op, Program, Region, Statement, Value, Var
from hawk.ir.copier import Copier
from hawk.ir.dataflow import reachable
from hawk.ir.nodes import ops_named, slot_of
from hawk.ir.operations import OPERATIONS, Category

_V = TypeVar("_V", bound=Value)
_Needs = dict[Hashable, list[Hashable]]


def simplify(program: Program) -> Program:
    """Copies the program, which folds and shares its operations, and drops its dead code."""
    return drop_dead_code(Copier().program(program))


def drop_dead_code(program: Program) -> Program:
    """Drops what no store or effect needs, and the stores to scratch that nothing loads."""
    arrays = (slot.array for slot in program.slots if slot.shape and slot.role.is_written)
    live = reachable([Category.EFFECT, *program.body.yields, *arrays], needs_of(program.body))
    return replace(program, body=_sweep(program.body, live, [True] * len(program.stores)))


def needs_of(body: Region) -> _Needs:
    """Gives what each value and each array is made from, with what decides whether it is made."""
    needs: _Needs = defaultdict(list)
    _trace(body, needs, ())
    return needs


def sources_of(body: Region, values: Iterable[Value]) -> list[set[str]]:
    """Names the slots that each of some values is made from."""
    needs, loads = needs_of(body), ops_named(body, "load", "scratch_load")
    names = {op.results[0]: slot for op in loads if (slot := slot_of(op))}
    made_from = (reachable([value], needs) for value in values)
    return [{name for value, name in names.items() if value in one} for one in made_from]


def _purpose(op: Op) -> Hashable:
    """Gives what an operation is there for: its array, its effect, or its result."""
    if op.name in ("scratch_store", "scratch_new"):
        return op.attribute
    return Category.EFFECT if OPERATIONS[op.name].category is Category.EFFECT else op.results[0]


def _trace(region: Region, needs: _Needs, control: tuple[Value, ...]) -> None:
    """Notes what each purpose depends on. `control` is what decides whether the region runs."""
    for statement in region.statements:
        match statement:
            case Op("scratch_new"):
                pass
            case Op(name, operands, _, attribute):
                purpose = _purpose(statement)
                needs[purpose] += operands if isinstance(purpose, Var) else operands + control
                if name == "scratch_load":
                    needs[purpose].append(attribute)
            case If(condition, then, otherwise, results):
                for result, a, b in zip(results, then.yields, otherwise.yields, strict=True):
                    needs[result] += condition, a, b
                _trace(then, needs, (*control, condition))
                _trace(otherwise, needs, (*control, condition))
            case Loop(limit, initial, (number, *carried), body, (count, *finals)):
                needs[number], needs[count] = [limit, body.yields[0]], [number]
                for i, (argument, final) in enumerate(zip(carried, finals, strict=True)):
                    needs[argument] = [number, initial[i], body.yields[i + 1]]
                    needs[final] = [argument]
                _trace(body, needs, (*control, number))


def _sweep(region: Region, live: set[Hashable], wanted: list[bool]) -> Region:
    """Gives a region with only its `live` statements, and the yields that are `wanted`."""
    statements: list[Statement] = []
    for statement in region.statements:
        match statement:
            case Op() if _purpose(statement) in live:
                statements.append(statement)
            case If(_, then, otherwise, results):
                keep = [result in live for result in results]
                then, otherwise = _sweep(then, live, keep), _sweep(otherwise, live, keep)
                if any(keep) or then.statements or otherwise.statements:
                    results = _kept(results, keep)
                    statements.append(
                        statement._replace(then=then, otherwise=otherwise, results=results)
                    )
            case Loop(limit, initial, arguments, body, results, location) if arguments[0] in live:
                keep = [argument in live for argument in arguments]
                initial, body = _kept(initial, keep[1:]), _sweep(body, live, keep)
                arguments, results = _kept(arguments, keep), _kept(results, keep)
                statements.append(Loop(limit, initial, arguments, body, results, location))
    if all(isinstance(op, Op) and op.name == "scratch_new" for op in statements):
        statements.clear()  # they begin nothing, and must not keep their branch
    return Region(tuple(statements), _kept(region.yields, wanted))


def _kept(values: tuple[_V, ...], keep: list[bool]) -> tuple[_V, ...]:
    return tuple(compress(values, keep))
