"""What `solve` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from eagle.plans.inspection import counted, is_lazy, near
from hawk.errors import missing_attribute
from hawk.ir.types import Array

if TYPE_CHECKING:
    from eagle.records import Record

REACHED, AT_EVENT, STEP_TOO_SMALL, OUT_OF_STEPS, NOT_FINITE = 0, 1, -1, -2, -3
_MEANINGS = {
    REACHED: "reached the end",
    AT_EVENT: "met an event",
    STEP_TOO_SMALL: "needed too small a step",
    OUT_OF_STEPS: "ran out of steps",
    NOT_FINITE: "met NaN or inf",
}
_REMEDIES = {
    STEP_TOO_SMALL: "look for a blow-up near t_final, or loosen rtol",
    OUT_OF_STEPS: "raise max_steps, or use method='rosenbrock' if the problem is stiff",
    NOT_FINITE: "call f at t_final and y_final to see what is not finite",
}
_FOR_SCIPYS = {
    **dict.fromkeys(("success", "message"), "test status >= 0, for each sample"),
    **dict.fromkeys(("t_events", "y_events"), "read t_final and y_final where event >= 0"),
    **dict.fromkeys(("nfev", "njev", "nlu"), "read steps"),
    "sol": "give solve the times that you need as t_eval=, and read y",
}


def remedies(status: Array) -> str:
    """What to do about each kind of failure that there is."""
    return " ".join(
        f"For {code}, {remedy}." for code, remedy in _REMEDIES.items() if (status == code).any()
    )


def tally(status: Array, *, failures: bool = False) -> str:
    """How many samples have each status, in words."""
    counts = {
        code: np.count_nonzero(status == code) for code in _MEANINGS if code < 0 or not failures
    }
    return ", ".join(
        f"{count:,} {_MEANINGS[code]}{f' (status {code})' * failures}"
        for code, count in counts.items()
        if count
    )


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The solutions of `n` problems. A sample that failed holds its last good state."""

    #: `(n,)` and `(W, n)`: where each sample stopped.
    t_final: Any
    y_final: Any
    #: `t_eval`, and the states at those times as `(W, T, n)`, with NaN after a stop. Else None.
    t: Any
    y: Any
    #: `(n,)`: how many steps were accepted.
    steps: Any
    #: `(n,)`: the place in `until` of the event that stopped it, or -1.
    event: Any
    #: `(n,)`: 0 at the end, 1 at an event, -1 too small a step, -2 out of steps, -3 NaN or inf.
    status: Any
    #: With `record=True`, what `eagle.diff.reverse` takes.
    record: "Record | None"
    _t0: Any

    @property
    def n(self) -> int:
        """The number of samples."""
        return int(self.status.shape[0])

    def plot(self, *names: str) -> Any:
        """A matplotlib Figure of the components named, such as "y[0]", or else of all."""
        from eagle import drawing, plugins
        from eagle.simulation import pictures

        status, ends = near(self.status), near(self.t_final)
        finals = pictures.rows("Solution.plot", {"y": near(self.y_final)}, names)
        paths = {} if self.y is None else {"y": np.moveaxis(near(self.y), 0, 1)}
        ensemble = drawing.Ensemble(
            title=f"{counted(self.n, 'sample')}: {tally(status) or 'none solved'}",
            clock="t",
            starts=np.broadcast_to(near(self._t0), ends.shape),
            ends=ends,
            stopped=status != REACHED,
            finals=finals,
            times=np.zeros(0) if self.t is None else near(self.t),
            paths=pictures.rows("Solution.plot", paths, names if paths else (), axis=1),
        )
        return plugins.render("ensemble", ensemble)

    if not TYPE_CHECKING:  # a checker would then take any name

        def __getattr__(self, name: str) -> NoReturn:
            known = [*vars(self), *vars(Solution)]
            raise missing_attribute("a solution", name, known, _FOR_SCIPYS.get(name))

    def __repr__(self) -> str:
        start = f"<eagle.ode.Solution of {counted(self.n, 'sample')}"
        saved = "" if self.y is None else f"; saved at {counted(self.y.shape[1], 'time')}"
        if is_lazy(self.status) or not self.n:
            return f"{start}{', not yet computed' * bool(self.n)}{saved}>"
        fewest, most = (int(pick(near(self.steps))) for pick in (np.min, np.max))
        steps = counted(most, "step") if fewest == most else f"{fewest:,} to {most:,} steps"
        return f"{start}: {tally(near(self.status))}; {steps}{saved}>"
