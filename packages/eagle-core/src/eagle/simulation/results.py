"""What `simulate` returns."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from eagle.plans.inspection import counted, is_lazy, is_traced, near
from eagle.simulation import overwrites
from hawk.errors import BadValue, MissingAttribute, suggestion

if TYPE_CHECKING:
    from eagle.records import Record


def _listed(names: Collection[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join([*names][:most]) + more or "none"


@dataclass(frozen=True, eq=False, repr=False)
class SimResult:
    """The end of a simulation. Each state plane is also an attribute, unless its name is taken."""

    #: The last value of each `Mutable`, by name.
    state: dict[str, Any]
    #: `(n,)`: whether each sample stopped by itself.
    finished: Any
    #: `(n,)`: how many steps each sample has made, resumed runs and the finishing step included.
    sample_steps: Any
    #: With `record=True`, what `eagle.diff.reverse` takes.
    record: "Record | None" = None
    #: By name, `(frames, ..., n)`: the state after 0, `save_every`, ... steps of this run.
    saved: dict[str, Any] = field(default_factory=dict)
    save_every: int | None = None
    #: The number of the first sample in the whole ensemble.
    first_sample: int = 0
    #: The names of the state that is a table or a series.
    _indexed: frozenset[str] = frozenset()
    #: If it was resumed: an array of the steps made before, which may not be computed yet.
    _earlier: Any = None
    #: Whether a later run has written in place to its state, which no longer fits the rest.
    _is_overwritten: bool = False

    def __post_init__(self) -> None:
        overwrites.track(self)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        overwrites.track(self)  # a shallow copy shares the arrays

    def _require_intact(self, who: str) -> None:
        if self._is_overwritten:
            raise BadValue(
                f"{who}: a later run with inplace=True has written to this result's state, which "
                "no longer fits its steps; use the result of that run or, if that was stopped, "
                "load a saved one or start again"
            )

    @property
    def n(self) -> int:
        """The number of samples."""
        return int(self.finished.shape[0])

    @property
    def steps(self) -> int:
        """The most steps that any sample made. Under `jax.jit` it is traced, as the arrays are."""
        if is_traced(self.sample_steps):
            return cast(int, self.sample_steps.max(initial=0))
        return int(near(self.sample_steps).max(initial=0))

    @property
    def status(self) -> Literal["finished", "max_steps"]:
        """Whether every sample finished, or some ran to the cap."""
        return "finished" if near(self.finished).all() else "max_steps"

    @property
    def _first_step(self) -> int:
        """The step of frame 0. All that had not finished had made equally many."""
        return 0 if self._earlier is None else int(near(self._earlier).max(initial=0))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all but the record to an `.npz` file. An earlier one stays whole until then."""
        from eagle.simulation import saving

        self._require_intact("SimResult.save")
        saving.save(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "SimResult":
        """What `save` wrote, as NumPy arrays."""
        from eagle.simulation import saving

        return saving.load(path)

    def plot(self, *names: str) -> Any:
        """A matplotlib Figure of the planes named, such as "r" or "r[2]", or else of all."""
        from eagle.simulation import pictures

        self._require_intact("SimResult.plot")
        return pictures.of_simulation(self, names)

    def __getattr__(self, name: str) -> Any:
        state: dict[str, Any] = self.__dict__.get("state", {})
        if name not in state:
            hint = suggestion(name, [*state, *dir(type(self)), *self.__dict__])
            hint = hint or "; it keeps each Mutable, and the mask as result.finished"
            raise MissingAttribute(
                f"the result has no {name!r}{hint} (its state: {', '.join(state)})"
            )
        return state[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.state})

    def __repr__(self) -> str:
        held, samples = f"state {_listed(self.state)}", counted(self.n, "sample")
        for frames in [*self.saved.values()][:1]:
            held += f"; {counted(frames.shape[0], 'frame')} of {_listed(self.saved)}"
        if is_lazy(self.finished):
            return f"<eagle.SimResult of {samples}, not yet computed; {held}>"
        return (
            f"<eagle.SimResult {self.status}: {np.count_nonzero(near(self.finished)):,} of "
            f"{samples} finished within {counted(self.steps, 'step')}; {held}>"
        )


def note_overwritten(arrays: Iterable[Any], resumed: Iterable[SimResult] = ()) -> None:
    """Marks the results whose state shares memory with arrays that a run writes in place.

    One that is `resumed` so may have been given other arrays since it was last looked at.
    """
    for result in [*overwrites.holders_of(arrays), *resumed]:
        vars(result)["_is_overwritten"] = True
