"""Programs that take tangents forward: through a finished launch, or beside a kernel's own work."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from hawk.autodiff.effects import passive_tables
from hawk.autodiff.forward import push_forward, with_tangents
from hawk.autodiff.functions.spreading import spread
from hawk.autodiff.haste import hastened
from hawk.autodiff.request import Request
from hawk.autodiff.rules import with_implied_jvps
from hawk.ir import Const, Element, Op, Program, Role, Row, Scratch, Slot, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier, rewrite
from hawk.passes.draws import count_draws

__all__ = ["dot_of", "in_all_directions", "linearized", "probed", "tangent"]


def dot_of(name: str, direction: int = 0) -> str:
    """Gives the name of the slot that holds a slot's tangent. No parameter can have it."""
    return f"{name}.dot{direction}"


def tangent(
    program: Program,
    name: str,
    directions: Sequence[Collection[str]],
    outputs: Collection[str],
    *,
    is_signed: bool = False,
    is_hasty: bool = False,
) -> Program:
    """Gives the program from the tangents of a finished launch's inputs to those of its outputs.

    Each direction names the inputs that it changes. No check is repeated. If it `is_hasty`, the
    tangents round in the quickest way, and may be NaN where a 0 meets an inf.
    """
    passive = passive_tables(program, {slot for direction in directions for slot in direction})
    requests = []
    for number, inputs in enumerate(directions):
        own, made = (
            {n: dot_of(n, number) for n in side if n not in passive} for side in (inputs, outputs)
        )
        request = Request(f"{name} forward", own, made, checks=False, is_signed=is_signed)
        requests.append(request._replace(is_hasty=is_hasty))
    program = push_forward(program, *requests)
    seeds = [seed for request in requests for seed in request.inputs.values()]
    return hastened(program, seeds) if is_hasty else program


def directional(
    function: Program, inputs: Sequence[str], *, is_signed: bool = False, is_hasty: bool = False
) -> Program:
    """Gives the program that returns a tuple: the tangent of a function's result for each input.

    It takes those inputs' tangents after the function's own arguments, and repeats no check.
    """
    (result,) = function.slots_of(Role.RESULT)
    names = [f"return.{number}" for number in range(len(inputs))]
    requests = (
        Request(function.name, {x: dot_of(x)}, {result.name: y}, checks=False)._replace(
            is_signed=is_signed, is_hasty=is_hasty
        )
        for x, y in zip(inputs, names, strict=True)
    )
    program = push_forward(function, *requests)
    if is_hasty:
        program = hastened(program, [*map(dot_of, inputs)])
    slots = (s._replace(role=Role.RESULT) if s.name in names else s for s in program.slots)
    return replace(program, slots=(*slots,))


def in_all_directions(
    program: Program,
    name: str,
    inputs: Collection[str],
    outputs: Collection[str],
    count: int,
    *,
    is_hasty: bool = False,
) -> Program:
    """As `tangent`, with loops over `count` directions, which are the first axis of each tangent.

    The tangent of a plane or a param has its items in a row, as a second axis.
    """
    program = tangent(program, name, [inputs], outputs, is_hasty=is_hasty)
    names, builder = {*map(dot_of, {*inputs, *outputs})}, Builder()
    dots = {slot.name: slot for slot in program.slots if slot.name in names}
    direction = builder.variable(Type.I64)

    def access(builder: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
        match op.attribute:
            case Element(slot) if slot in dots:
                return builder.copy(op, [direction, *operands])
            case Row(slot, component) if slot in dots:
                operands = [Const(Type.I64, component)]
            case Scratch(slot=str(slot)) if slot in dots:
                pass
            case _:
                return None
        name = "write" if not op.results else "peek" if dots[slot].role.is_written else "read"
        return builder.copy(
            op._replace(name=name, attribute=Element(slot, 0)), [direction, *operands]
        )

    for row, value in zip(
        program.stores, Copier(builder, access).inline(program.body), strict=True
    ):
        component = Const(Type.I64, row.component)
        builder.effect("write", direction, component, value, attribute=Element(row.slot, 0))
    slots = (_with_directions(slot) if slot.name in dots else slot for slot in program.slots)
    program = replace(program, slots=(*slots,), body=builder.block.region(()), stores=())
    return spread(program, direction, Const(Type.I64, count), count)


def _with_directions(slot: Slot) -> Slot:
    if slot.axes:
        return slot._replace(axes=slot.axes + 1)
    role = Role.MUTABLE_SERIES if slot.role.is_written else Role.SERIES
    return Slot(slot.name, role, slot.type, axes=2)


def probed(
    program: Program, directions: Sequence[Collection[str]], kept: Collection[str]
) -> Program:
    """Gives the program that carries tangents only for its `tangent_error`s to see.

    Each direction names the inputs that it changes, whose tangents are declared as they are. Of the
    outputs, only the `kept` ones are written. It must write no table.
    """

    def unwritten(_: Builder, op: Op, _operands: list[Value]) -> Sequence[Value] | None:
        is_dropped = op.name == "write" and op.attribute and op.attribute[0] not in kept
        return () if is_dropped or op.name == "print" else None

    program = rewrite(with_implied_jvps(program), unwritten)
    stores = {
        r: x for r, x in zip(program.stores, program.body.yields, strict=True) if r.slot in kept
    }
    slots = (
        slot._replace(role=Role.SERIES) if slot.role.is_written and slot.name not in kept else slot
        for slot in program.slots
        if slot.name in kept or slot.axes or not slot.role.is_written
    )
    body = program.body._replace(yields=(*stores.values(),))
    program = replace(program, slots=(*slots,), body=body, stores=(*stores,))

    names = [{name: dot_of(name, i) for name in inputs} for i, inputs in enumerate(directions)]
    roles = {dot_of(s.name, i): s.role for s in program.slots for i in range(len(directions))}
    found = with_tangents(program, *(Request(program.name, own, {}, checks=False) for own in names))
    return replace(
        found, slots=(*(s._replace(role=roles.get(s.name, s.role)) for s in found.slots),)
    )


def linearized(kernel: Program, names: Collection[str], suffix: str) -> Program:
    """Gives the kernel that also carries some arguments' tangents to those of its outputs.

    A tangent is declared as its value is, but that of a result is a `Mutable`.
    """
    floats = [slot for slot in kernel.slots if slot.type.is_float]
    changing = {slot.name for slot in floats if slot.role.is_mutable or slot.name in names}
    passive = passive_tables(kernel, changing).difference(names)
    inputs = {s.name: s.name + suffix for s in floats if s.name in changing - passive}
    written = (s.name for s in floats if s.role.is_written and s.name not in passive)
    request = Request(kernel.name, inputs, {name: name + suffix for name in written})
    program = with_tangents(count_draws(kernel), request)
    params = {slot.name + suffix for slot in kernel.slots_of(Role.PARAM)}
    slots = (s._replace(role=Role.PARAM) if s.name in params else s for s in program.slots)
    return replace(program, slots=(*slots,))
