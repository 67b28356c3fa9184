"""What a solver finds in the IR: the switches and the Jacobian of `f`, and the events' peaks."""

from dataclasses import dataclass

import hawk
from eagle.ode.functions import TIME, Functions
from eagle.ode.holding import Holding, held
from eagle.ode.peaks import Peaks, peaks_of
from hawk import Kernel
from hawk.generating import find_jumps
from hawk.ir import Const


@dataclass(frozen=True)
class Equations:
    """`slope` takes the time, the state, what it needs to hold switches, and the arguments."""

    slope: Kernel
    #: None if `f` never jumps.
    holding: Holding | None
    #: For a stiff method, the jvps of the slope by the time and by each component.
    columns: tuple[Kernel, ...]
    is_constant: tuple[bool, ...]
    #: For each event with a gap.
    peaks: tuple[Peaks | None, ...]


def equations_of(functions: Functions, *, is_stiff: bool, with_kinks: bool) -> Equations:
    """Gives the equations. Those of a derivative are `with_kinks`, for it jumps at each."""
    slope, holding, count = functions.slope, None, 1 + functions.width
    variables = [slot.name for slot in slope.program.slots[:count]]
    is_constant = [isinstance(x, Const) and x.value == 0 for x in slope.program.body.yields]
    program, jumps = find_jumps(slope.program, TIME, variables[1:], with_kinks=with_kinks)
    if jumps:
        slope, holding = held(program, count, jumps)
    columns = [hawk.diff.jvp(slope, name, "_d_") for name in variables] if is_stiff else []
    peaks = [peaks_of(surface.gap, variables) for surface in functions.surfaces]
    return Equations(slope, holding, (*columns,), (*is_constant,), (*peaks,))
