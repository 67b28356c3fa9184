"""Cases: every primitive and every math function, in every type that it takes."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from hawk.ir import Array, Program, Type, parse
from hawk.ir.operations import OPERATIONS, Category, Operation
from hawk.testing.judging import Case
from hawk.testing.subject import Subject
from hawk.testing.values import COUNT, TYPES, operands


class Use(NamedTuple):
    """An operation in one typing. Its last operand is the `constant`, if there is one."""

    name: str
    operands: list[Type]
    result: Type
    constant: float | None = None


def uses(operation: Operation) -> Iterator[Use]:
    """Yields every typing that an operation accepts."""
    for *types, result in itertools.product(TYPES, repeat=len(operation.rule.operands or ()) + 1):
        if operation.name == "bitcast" and (types[0].bits != result.bits or types[0] is Type.BOOL):
            continue
        if operation.rule.accepts(types, [result]):
            yield Use(operation.name, types, result)


def _program(name: str, role: str, every: Iterable[Use]) -> Program:
    """Makes a program with a result for each use, named after it so that a difference tells."""
    inputs: dict[str, Type] = {}
    results, lines, stores = [], [], []
    for use in every:
        arguments = [f"{type}_{i}" for i, type in enumerate(use.operands)]
        inputs.update(zip(arguments, use.operands, strict=True))
        arguments = [f"%{argument}" for argument in arguments]
        result = "_".join(map(str, [use.name, *use.operands, use.result]))
        if use.constant is not None:
            arguments[-1] = f"{use.operands[-1]}({use.operands[-1].wrap(use.constant)})"
            result += f"_by_{use.constant}".replace("-", "minus_").replace(".", "_")
        results.append(f"result {result}: {use.result}")
        lines.append(f"%{result}: {use.result} = {use.name}({', '.join(arguments)})")
        stores.append(f"store {result}[0] = %{result}")
    slots = [f"{role} {slot}: {type}" for slot, type in inputs.items()]
    loads = [f"%{slot}: {type} = load() <{slot}[0]>" for slot, type in inputs.items()]
    return parse("\n".join([f"program {name} {{", *slots, *results, *loads, *lines, *stores, "}"]))


def _primitives() -> Iterator[Use]:
    for operation in OPERATIONS.values():
        if operation.category is Category.PRIMITIVE:
            yield from uses(operation)


def _planes() -> dict[str, Array]:
    return {f"{type}_{i}": plane for type in TYPES for i, plane in enumerate(operands(type))}


def _on_planes(name: str, every: Callable[[], Iterable[Use]], on: Subject) -> None:
    program = _program(name, "input", every())
    on.launch(on.lowered(program) if name in OPERATIONS else program, COUNT, _planes())


def _on_params(on: Subject) -> None:
    """The primitives on `Param`s, which a backend may compute apart, in scalar code."""
    program = _program("shared", "param", _primitives())
    for sample in (41, 318, 1100):
        on.launch(program, 3, {name: plane[sample] for name, plane in _planes().items()})


def _by_constants() -> Iterator[Use]:
    """Operations on a constant, which compilers rewrite as other instructions."""
    for name in ("add", "mul", "div", "quotient", "mulhi", "shl", "shr", "lt", "copysign"):
        for use in uses(OPERATIONS[name]):
            constants = (-0.0, 2, 3) if use.operands[0].is_float else (-1, 8, 37)
            yield from (use._replace(constant=constant) for constant in constants)


def _powers() -> Iterator[Use]:
    for type, exponent in itertools.product((Type.F64, Type.F32), (2, 5, -3, 0.5, -1.5, 2.25)):
        yield Use("power", [type, type], type, exponent)


def cases() -> Iterator[Case]:
    yield Case("primitives/planes", partial(_on_planes, "planes", _primitives), quick=True)
    yield Case("primitives/params", _on_params)
    yield Case("primitives/constants", partial(_on_planes, "constants", _by_constants))
    for name, operation in OPERATIONS.items():
        if operation.category is Category.ROUTINE:
            work = partial(_on_planes, name, partial(uses, operation))
            yield Case(f"math/{name}", work, quick=name in ("exp", "sin", "power"))
    yield Case("math/constant_powers", partial(_on_planes, "power", _powers))
