"""The methods, by their names. Each follows `protocol.Method`, in the kernel language."""

from eagle.ode.methods import tableaux
from eagle.ode.methods.protocol import Method

METHODS: dict[str, Method] = {
    "rk4": tableaux.RK4,
    "dopri5": tableaux.DOPRI5,
    "tsit5": tableaux.TSIT5,
    "dop853": tableaux.DOP853,
    "rosenbrock": tableaux.RODAS5P,
    "RK45": tableaux.DOPRI5,
    "DOP853": tableaux.DOP853,
}
