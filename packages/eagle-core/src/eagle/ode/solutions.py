"""What `solve` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from eagle import plugins
from eagle.plans.inspection import ResultArray, components, counted, is_lazy, to_numpy
from hawk.errors import BadType, missing_attribute
from hawk.ir import Array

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
    """Says what to do about each kind of failure that there is."""
    return " ".join(
        f"For {code}, {remedy}." for code, remedy in _REMEDIES.items() if (status == code).any()
    )


def tally(status: Array, *, failures: bool = False) -> str:
    """Says how many samples have each status."""
    counts = {
        code: np.count_nonzero(status == code) for code in _MEANINGS if code < 0 or not failures
    }
    return ", ".join(
        f"{count:,} {_MEANINGS[code]}{f' (status {code})' if failures else ''}"
        for code, count in counts.items()
        if count
    )


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The solutions of `n` problems. A sample that failed holds its last good state.

    Attributes:
        t_final: `(n,)`: the time at which each sample stopped.
        y_final: `(W, n)`: its state then.
        t: `t_eval` as it was given, or None.
        y: `(W, T, n)`: the states at those times, with NaN after a stop. None without `t_eval`.
        steps: `(n,)`: how many steps were accepted.
        event: `(n,)`: the place in `until` of the event that stopped it, or -1.
        status: `(n,)`: 0 at the end, 1 at an event, -1 for too small a step, -2 when out of
            steps, and -3 for NaN or inf.
        record: With `record=True`, what `eagle.diff.reverse` takes.

    Examples:
        >>> import eagle
        >>> solution = eagle.ode.solve(lambda t, y: -y, (0, 1), [[1.0, 2.0]])
        >>> solution.y_final.round(3), solution.status
        (array([[0.368, 0.736]]), array([0, 0]))
    """

    t_final: ResultArray
    y_final: ResultArray
    t: ResultArray
    y: ResultArray
    steps: ResultArray
    event: ResultArray
    status: ResultArray
    record: "Record | None"
    _t0: Any

    @property
    def n(self) -> int:
        """The number of samples."""
        return int(self.status.shape[0])

    def plot(self, *names: str) -> Any:
        """Draws the ensemble: when its samples stopped, their last states, and their paths.

        Args:
            *names: The components to draw, such as "y[0]". By default, all.

        Returns:
            A matplotlib Figure.

        Examples:
            >>> import eagle
            >>> figure = eagle.ode.solve(lambda t, y: -y, (0, 1), [[1.0, 2.0]]).plot("y[0]")
        """
        from eagle.drawing import Ensemble

        status, ends = to_numpy(self.status), to_numpy(self.t_final)
        finals = components("Solution.plot", {"y": to_numpy(self.y_final)}, names)
        paths = {} if self.y is None else {"y": np.moveaxis(to_numpy(self.y), 0, 1)}
        ensemble = Ensemble(
            title=f"{counted(self.n, 'sample')}: {tally(status) or 'none solved'}",
            clock="t",
            starts=np.broadcast_to(to_numpy(self._t0), ends.shape),
            ends=ends,
            stopped=status != REACHED,
            finals=finals,
            times=np.zeros(0) if self.t is None else to_numpy(self.t),
            paths=components("Solution.plot", paths, names if paths else (), axis=1),
        )
        return plugins.render("ensemble", ensemble)

    if not TYPE_CHECKING:  # a checker would then take any name, and a subscript

        def __getitem__(self, key: object) -> NoReturn:
            name = key if isinstance(key, str) and key in vars(self) else "y_final"
            raise BadType(
                f"a solution takes no subscript, and does not unpack; read its attributes, as in "
                f"solution.{name}"
            )

        def __getattr__(self, name: str) -> NoReturn:
            known = [*vars(self), *vars(Solution)]
            raise missing_attribute("a solution", name, known, _FOR_SCIPYS.get(name))

    def __repr__(self) -> str:
        start = f"<eagle.ode.Solution of {counted(self.n, 'sample')}"
        saved = "" if self.y is None else f"; saved at {counted(self.y.shape[1], 'time')}"
        if is_lazy(self.status) or not self.n:
            return f"{start}{', not yet computed' if self.n else ''}{saved}>"
        fewest, most = (int(pick(to_numpy(self.steps))) for pick in (np.min, np.max))
        steps = counted(most, "step") if fewest == most else f"{fewest:,} to {most:,} steps"
        return f"{start}: {tally(to_numpy(self.status))}; {steps}{saved}>"
