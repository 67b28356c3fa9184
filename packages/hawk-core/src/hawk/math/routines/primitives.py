"""The operations of `hawk.math` that routines are built from, typed for one scalar sample."""

from collections.abc import Callable

import hawk.math

copysign: Callable[[float, float], float] = hawk.math.copysign
floor: Callable[[float], float] = hawk.math.floor
fma: Callable[[float, float, float], float] = hawk.math.fma
rint: Callable[[float], float] = hawk.math.rint
sqrt: Callable[[float], float] = hawk.math.sqrt
# Unlike `if`, `and` and `or`, neither this nor `&` and `|` on conditions makes a branch.
where: Callable[[bool, float, float], float] = hawk.math.where
