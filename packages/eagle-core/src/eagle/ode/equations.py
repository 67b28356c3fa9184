"""What a solver finds in the IR: the switches, and the constant components and the Jacobian."""

from collections.abc import Sequence
from dataclasses import dataclass

import hawk
from eagle.ode.functions import TIME, Functions
from eagle.ode.holding import Holding, held
from hawk import Kernel
from hawk.generating import Builder, find_jumps, kernel_from, kernel_of, rewrite
from hawk.ir import Const, Op, Program, Role, Value


@dataclass(frozen=True)
class Equations:
    """`slope` takes the time, the state, what it needs to hold switches, and the arguments."""

    slope: Kernel
    #: None if `f` never jumps, and the events' gaps are plain.
    holding: Holding | None
    #: For a stiff method, the jvps of the slope by the time and by each component.
    columns: tuple[Kernel, ...]
    is_constant: tuple[bool, ...]


def equations_of(functions: Functions, *, is_stiff: bool, with_kinks: bool) -> Equations:
    """Gives the equations. Those of a derivative are `with_kinks`, for it jumps at each."""
    slope, holding, count = functions.slope, None, 1 + functions.width
    variables = [slot.name for slot in slope.program.slots[:count]]
    is_constant = [isinstance(x, Const) and x.value == 0 for x in slope.program.body.yields]
    program, jumps = find_jumps(
        _with_gaps(functions),
        TIME,
        variables[1:],
        gaps=len(functions.surfaces),
        with_kinks=with_kinks,
    )
    if jumps:
        slope, holding = held(program, functions.width, jumps)
    columns = [hawk.diff.jvp(slope, name, "_d_") for name in variables] if is_stiff else []
    return Equations(slope, holding, (*columns,), (*is_constant,))


def _with_gaps(functions: Functions) -> Program:
    """Gives the program of the slope and then of each gap, whose pieces no step may skip."""
    slope = functions.slope
    if not functions.surfaces:
        return slope.program
    gaps = [kernel_from(rewrite(one.gap.program, _without_effects)) for one in functions.surfaces]

    def both(*values: object) -> tuple[object, ...]:
        return slope(*values), *[gap(*values) for gap in gaps]

    slots = [slot for slot in slope.program.slots if slot.role is not Role.RESULT]
    return kernel_of(both, slope.program.name, (), slots, checked=True).program


def _without_effects(_: Builder, op: Op, _operands: list[Value]) -> Sequence[Value] | None:
    return () if op.name in ("check", "print") else None
