"""Marks the results that stay level nearby, where the chain rule would multiply 0 by inf.

- `1 / (1 + exp(800))` is 0 for all arguments near it, since `exp` has overflowed. An infinity
  from a pole is another matter: `1 / (1 + 1 / x)` has the slope 1 at 0, so that stays NaN.
- `sqrt(max(v, 0) * dt)` is 0 for all `dt` where `v` is negative, since a factor is a constant 0.
  A zero that changes is another matter: `sqrt(x * x)` has no slope at 0.

Each is told by a flag beside the values that lead to it. Other results keep their derivatives.
"""

from collections.abc import Collection

from hawk.autodiff.plateaus.overflows import Overflows
from hawk.autodiff.plateaus.zeros import Zeros
from hawk.autodiff.request import cleaned_up
from hawk.ir import Program


def with_plateaus(program: Program, inputs: Collection[str]) -> Program:
    """Gives the program with those marks. `inputs` are the slots to differentiate by."""
    for cls in (Overflows, Zeros):
        flagger = cls(program, inputs)
        if flagger.flagged:
            program = cleaned_up(flagger.program(program))
    return program
