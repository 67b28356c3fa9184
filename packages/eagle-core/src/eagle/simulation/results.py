"""What `simulate` returns."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NoReturn, cast

import numpy as np

from eagle import plugins
from eagle.plans.inspection import ResultArray, components, counted, is_lazy, is_traced, to_numpy
from eagle.simulation import overwrites
from hawk.arrays import structured
from hawk.errors import BadType, BadValue, MissingAttribute, suggestion
from hawk.groups import Group, members
from hawk.ir import Type

if TYPE_CHECKING:
    from eagle.records import Record


def _listed(names: Collection[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join([*names][:most]) + more or "none"


@dataclass(frozen=True, eq=False, repr=False)
class SimResult:
    """The end of a simulation. Each state plane is also an attribute, unless its name is taken.

    Attributes:
        state: The last value of each `Mutable`, by name. With `refine_stop=True` it also has
            `stop_steps`: `sample_steps`, less the share of the last step that was not made.
            It lists an object by its fields, as "s.x", and gives the object itself for "s".
        finished: `(n,)`: whether each sample stopped by itself.
        sample_steps: `(n,)`: how many steps each sample has made, with those of resumed runs and
            the finishing step.
        record: With `record=True`, what `eagle.diff` takes.
        saved: By name, `(frames, ..., n)`: the state after 0, `save_every`, ... steps of this run.
        save_every: The steps from one frame to the next, or None.
        first_sample: The number of the first sample in the whole ensemble.

    Examples:
        >>> import eagle, hawk
        >>> grow = hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2")
        >>> result = eagle.simulate(grow, [1.0, 5.0], max_steps=3)
        >>> result.x, result.steps
        (array([ 8., 40.]), 3)
    """

    state: dict[str, ResultArray]
    finished: ResultArray
    sample_steps: ResultArray
    record: "Record | None" = None
    saved: dict[str, ResultArray] = field(default_factory=dict)
    save_every: int | None = None
    first_sample: int = 0
    #: The names of the state that is a table or a series.
    _indexed: frozenset[str] = frozenset()
    #: If it was resumed: an array of the steps made before, which may not be computed yet.
    _earlier: Any = None
    #: Whether a later run has written in place to its state, which no longer fits the rest.
    _is_overwritten: bool = False
    #: The path and the class of each object among the parameters.
    _classes: tuple[tuple[str, Group], ...] = ()

    def __post_init__(self) -> None:
        if self._classes and not is_lazy(self.finished):  # Dask looks only into a plain dict
            for name in ("state", "saved"):
                vars(self)[name] = structured.Fields(vars(self)[name], dict(self._classes))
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
        return int(to_numpy(self.sample_steps).max(initial=0))

    @property
    def status(self) -> Literal["finished", "max_steps"]:
        """Whether every sample finished, or some ran to the cap."""
        return "finished" if to_numpy(self.finished).all() else "max_steps"

    @property
    def _first_step(self) -> int:
        """The step of frame 0. All that had not finished had made equally many."""
        return 0 if self._earlier is None else int(to_numpy(self._earlier).max(initial=0))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes all but the record to an `.npz` file. An earlier file stays whole until then.

        Args:
            path: The file to write.

        Examples:
            >>> import eagle, hawk, tempfile
            >>> grow = hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2")
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     eagle.simulate(grow, [1.0, 5.0], max_steps=3).save(f"{folder}/run.npz")
        """
        from eagle.simulation.saving import Contents, save

        self._require_intact("SimResult.save")
        arrays = self.state, self.finished, self.sample_steps, self.saved
        facts = self.save_every, self.first_sample, self._indexed, self._first_step
        save(Contents(*arrays, *facts, self._classes), path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "SimResult":
        """Reads what `save` wrote.

        Args:
            path: The file to read.

        Returns:
            The result, with NumPy's arrays and no record. `simulate` can resume it.

        Examples:
            >>> import eagle, hawk, tempfile
            >>> grow = hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2")
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     eagle.simulate(grow, [1.0, 5.0], max_steps=3).save(f"{folder}/run.npz")
            ...     SimResult.load(f"{folder}/run.npz").x
            array([ 8., 40.])
        """
        from eagle.simulation.saving import load

        fields = load(path)._asdict()
        indexed, first_step, classes = map(fields.pop, ("indexed", "first_step", "classes"))
        return SimResult(
            **fields, _indexed=indexed, _earlier=np.array(first_step), _classes=classes
        )

    def plot(self, *names: str) -> Any:
        """Draws the ensemble: when its samples stopped, their last values, and their frames.

        Args:
            *names: The planes or components to draw, such as "r" or "r[2]". By default, all.

        Returns:
            A matplotlib Figure.

        Examples:
            >>> import eagle, hawk
            >>> grow = hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2")
            >>> figure = eagle.simulate(grow, [1.0, 5.0], max_steps=3, save_every=1).plot("x")
        """
        from eagle.drawing import Ensemble

        self._require_intact(who := "SimResult.plot")
        # A table has no axis of samples, and a series is no state at one moment.
        planes = {name: to_numpy(a) for name, a in self.state.items() if name not in self._indexed}
        frames = {name: to_numpy(saved) for name, saved in self.saved.items()}
        finals, paths = components(who, planes, names), components(who, frames, (), axis=1)
        steps, finished = to_numpy(self.sample_steps), to_numpy(self.finished)
        count = max(map(len, frames.values()), default=0)
        every = float(min(self.save_every or 1, Type.I64.highest))
        ensemble = Ensemble(
            title=f"{counted(self.n, 'sample')}: {np.count_nonzero(finished):,} finished",
            clock="step",
            starts=np.minimum(steps, self._first_step),
            ends=steps,
            stopped=finished,
            finals=finals,
            times=self._first_step + every * np.arange(count),
            paths={label: path for label, path in paths.items() if label in finals},
        )
        return plugins.render("ensemble", ensemble)

    if not TYPE_CHECKING:  # a checker would then take a subscript

        def __getitem__(self, key: object) -> NoReturn:
            key = key if isinstance(key, str) and key in dir(self) else [*self.state, "finished"][0]
            name = f"result.state[{key!r}]" if key in self.state else f"result.{key}"
            raise BadType(
                f"a result takes no subscript, and does not unpack; read {name}, "
                f"or an attribute (its state: {_listed(self.state)})"
            )

    def __getattr__(self, name: str) -> ResultArray:
        state: dict[str, ResultArray] = self.__dict__.get("state", {})
        if name not in state and members(name, state):
            state = structured.Fields(state, dict(self._classes))
        elif name not in state:
            hint = suggestion(name, [*state, *dir(type(self)), *self.__dict__])
            hint = "; simulate with refine_stop=True" if name == "stop_steps" else hint
            hint = hint or "; it keeps each Mutable, and the mask as result.finished"
            raise MissingAttribute(
                f"the result has no {name!r}{hint} (its state: {', '.join(state)})"
            )
        return state[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name.partition(".")[0] for name in self.state)})

    def __repr__(self) -> str:
        held, samples = f"state {_listed(self.state)}", counted(self.n, "sample")
        if self.saved:
            frames = next(iter(self.saved.values()))
            held += f"; {counted(frames.shape[0], 'frame')} of {_listed(self.saved)}"
        if is_lazy(self.finished):
            return f"<eagle.SimResult of {samples}, not yet computed; {held}>"
        return (
            f"<eagle.SimResult {self.status}: {np.count_nonzero(to_numpy(self.finished)):,} of "
            f"{samples} finished within {counted(self.steps, 'step')}; {held}>"
        )


def note_overwritten(arrays: Iterable[Any], resumed: Iterable[SimResult] = ()) -> None:
    """Marks the results whose state shares memory with arrays that a run writes in place.

    One that is `resumed` so may have been given other arrays since it was last looked at.
    """
    for result in [*overwrites.holders_of(arrays), *resumed]:
        vars(result)["_is_overwritten"] = True
