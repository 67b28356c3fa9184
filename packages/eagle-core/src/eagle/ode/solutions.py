"""What `solve` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np

from eagle import plugins
from eagle.ode.methods import METHODS
from eagle.ode.statuses import REACHED, remedies, tally
from eagle.plans.inspection import ResultArray, components, counted, is_lazy, to_numpy
from hawk.errors import BadType, missing_attribute

if TYPE_CHECKING:
    from eagle.records import Record

    class ResultArrays(list[ResultArray], Any):  # type: ignore[misc]
        """A list of those, or None."""
else:
    ResultArrays = Any

_FOR_SCIPYS = {
    **dict.fromkeys(("nfev", "njev", "nlu"), "read steps"),
    "sol": "give solve the times that you need as t_eval=, and read y",
}


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The solutions of `n` problems. A sample that failed holds its last good state.

    Attributes:
        t_final: `(n,)`: the time at which each sample stopped.
        y_final: `(W, n)`: its state then.
        t: `t_eval` as it was given, or None.
        y: `(W, T, n)`: the states at those times, with NaN after a stop. None without `t_eval`.
        steps: `(n,)`: how many steps were accepted.
        event: `(n,)`: the event that stopped it, counted through `until` and `events`, or -1.
        status: `(n,)`: 0 at the end, 1 at an event, -1 for too small a step, -2 when out of
            steps, -3 for NaN or inf, and -4 where events pile up.
        t_events: For each item of `events`, `(K, n)`: its times, padded with NaN. None without any.
        y_events: For each, `(W, K, n)`: the states at those times, before its action.
        event_counts: For each, `(n,)`: how often it happened, whether that was kept or not.
        record: With `record=True`, what `eagle.diff` takes.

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
    t_events: ResultArrays
    y_events: ResultArrays
    event_counts: ResultArrays
    record: "Record | None"
    _t0: Any
    _method: str

    @property
    def n(self) -> int:
        """The number of samples."""
        return int(self.status.shape[0])

    @property
    def success(self) -> ResultArray:
        """`(n,)`: whether each sample reached its end or an event that stops it."""
        return cast(ResultArray, self.status >= 0)

    @property
    def message(self) -> str:
        """How many samples ended in each way, and what to do about those that failed."""
        status = to_numpy(self.status)
        ends = f"Of {counted(self.n, 'sample')}, {tally(status) or 'none was solved'}."
        return f"{ends} {remedies(status, METHODS[self._method])}".rstrip()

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
