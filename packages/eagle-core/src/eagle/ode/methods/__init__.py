"""The methods, by their names. Each follows `protocol.Method`, in the kernel language."""

from dataclasses import replace

from eagle.ode.methods import tableaux
from eagle.ode.methods.protocol import Method

_AUTO = replace(tableaux.TSIT5, may_give_up=True), tableaux.RODAS5P

#: Where a name has two, a sample changes to the second if it proves too stiff for the first.
METHODS: dict[str, tuple[Method, ...]] = {
    "rk4": (tableaux.RK4,),
    "dopri5": (tableaux.DOPRI5,),
    "tsit5": (tableaux.TSIT5,),
    "dop853": (tableaux.DOP853,),
    "vern9": (tableaux.VERN9,),
    "rosenbrock": (tableaux.RODAS5P,),
    "radau": (tableaux.RADAU5,),
    "auto": _AUTO,
    "RK45": (tableaux.DOPRI5,),
    "DOP853": (tableaux.DOP853,),
    "Radau": (tableaux.RADAU5,),
    "LSODA": _AUTO,
}


def methods_for(name: str, mass: object) -> tuple[Method, ...]:
    """Gives the methods of a name. A problem with a mass is stiff from its start."""
    return METHODS[name] if mass is None else METHODS[name][-1:]
