"""A call of `solve`: its checks, its job, the room for its events, and its tangents."""

import inspect
import warnings
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from eagle.ode import checks, slots, statuses
from eagle.ode.compensation import compensated_samples
from eagle.ode.series import blank_series, series_output
from eagle.ode.slots import WHO
from eagle.ode.solutions import Solution
from eagle.ode.solvers import Solver, Tangents, Variant, became_stiff
from eagle.plans import variants
from eagle.plans.calls import Progress
from eagle.plans.inspection import to_numpy
from eagle.wrapping import Call, Outcome
from hawk.arrays import on_host, structured
from hawk.errors import BadValue, Fault, out_of_memory
from hawk.generating import is_even
from hawk.ir import Array, Role, Slot, Type
from hawk.running import Checked, Job, Spares, Use, check, run_job
from hawk.system import untraced

if TYPE_CHECKING:
    from eagle.ode.derivatives import Finished

# Events are first given room for so many, within so many numbers in all. More take a second run.
_USUAL_EVENTS, _USUAL_NUMBERS = 256, 1 << 22
_MOST_GUESSED_NUMBERS = 1 << 25


class Solving(Call):
    """A call of `solve`. Its outputs are the arrays of a `Solution`, and any tangents of those."""

    name, constants = WHO, slots.CONSTANTS
    #: What the user called `dt`. Without it the solver chooses the first step, as a 0 tells it.
    dt_name: str | None = None
    layers: tuple[Tangents, ...] = ()

    def __init__(
        self,
        solver: Solver,
        arguments: Mapping[str, Any],
        options: Mapping[str, Any],
        keeps: Sequence[int | None],
    ) -> None:
        """Makes the call. `keeps` says how many of each of the `events` to record, or None."""
        self.solver, self.slots = solver, solver.slots
        self.arguments, self.options, self.keeps = arguments, options, tuple(keeps)
        self.state = state = solver.functions.state
        final = Slot("", Role.RESULT, Type.FLOAT, (state.components,))
        self.results = {name: final._replace(name=name) for name in state.names("y_final")}
        self._schedules = {one.place: slots.times(one.place) for one in solver.functions.timetables}

    def check(self) -> None:
        self._checked()

    def _checked(self) -> Checked:
        solver = self.solver
        for name in ("t0", "t1", "dt", "max_step"):
            checks.require_number(name if name != "dt" else self.dt_name or name, self.shape(name))
        for name in (*solver.recipe.times, *self._schedules.values()):
            checks.require_times(name, self.shape(name))
        checks.require_state("atol", self.shape("atol"), self.state.components)
        signature = solver.signature._replace(slots=(*self.slots.values(),))
        checked = check(signature, self.arguments, self.options, (), Use.READ, solver.settings)
        with out_of_memory(WHO):
            changed = self._vetted(checked.arrays, checked.precision, checked.first_sample)
        return checked._replace(arrays=checked.arrays | changed)

    def _vetted(self, arrays: Mapping[str, Array], precision: Type, first: int) -> dict[str, Array]:
        """Checks the values of the tolerances and the times. Gives arrays to change or add."""
        least = checks.require_positive(arrays, "rtol", "atol", "max_step")
        if self.dt_name:
            checks.require_positive({self.dt_name: arrays["dt"]}, self.dt_name)
        changed = checks.ordered_times(arrays, self._schedules.values(), precision, first)
        if (marks := compensated_samples(arrays, least, self.solver.methods[0])) is not None:
            changed[slots.COMPENSATED] = marks
        if watched := self.solver.watched:
            are_even = (is_even(*(on_host(arrays[name]) for name in names)) for names in watched)
            changed[slots.UNEVEN] = np.full(arrays["t0"].shape[-1], not all(are_even))
        return changed

    def run(self) -> Outcome:
        solver, needed = self.solver, None
        while True:
            has_both = solver.needs_both
            form = self._form(has_both) if needed is None else None
            job, checked = self._job(form, needed, has_both)
            self.launch(job)
            arrays = job.arguments.arrays
            if not has_both and became_stiff(arrays):
                solver.needs_both = True
                continue
            needed = solver.recorded = self._needed(job)
            rooms = (len(arrays[slots.logs(place)[0]]) for place in solver.places)
            if all(count <= room for count, room in zip(needed, rooms, strict=True)):
                break

        outputs = {name: job.output(f"return.{name}") for name in slots.RESULTS}
        for place in solver.places:
            outputs[slots.count(place)] = job.output(f"return.count{place}")
        lengths = self._lengths(arrays, needed)
        outputs |= {name: series_output(job, name, length) for name, length in lengths.items()}
        solver.spares.keep(form, job)
        self._warn_of_failures(to_numpy(outputs["status"]))
        if not self.record and not self.layers:
            return Outcome(self._by_parts(outputs))

        assert checked is not None
        finished = self._finished(checked, job, lengths)
        if self.layers:
            outputs |= finished.tangents(self.layers, self.launch)
        record = finished.record(self, self.layers) if self.record else None
        return Outcome(self._by_parts(outputs), record)

    def _by_parts(self, outputs: dict[str, Any]) -> dict[str, Any]:
        """Gives the outputs, with the two halves of each complex state apart."""
        half = self.state.components
        for name in [*filter(slots.holds_state, outputs)] if self.state.is_complex else ():
            whole = outputs.pop(name)
            outputs.update(zip(self.state.names(name), (whole[:half], whole[half:]), strict=True))
        return outputs

    def _finished(self, checked: Checked, job: Job, lengths: Mapping[str, int]) -> "Finished":
        from eagle.ode.derivatives import Finished

        return Finished(self.solver, checked, job.arguments.arrays, lengths)

    def _form(self, has_both: bool) -> Hashable | None:
        """Gives what a spare job must share with this call, if one could serve it."""
        if self.record or self.layers:
            return None
        form = Spares.form_of(self.arguments, self.options)
        guesses = (count for count in self.solver.recorded if count > _USUAL_EVENTS)
        return form and (form, has_both, self.keeps, *guesses)

    def _job(
        self, form: Hashable | None, rooms: Sequence[int] | None, has_both: bool
    ) -> tuple[Job, Checked | None]:
        """Makes the job, with room for so many of each event. A spare one needs no checker."""
        solver = self.solver
        if job := solver.spares.take(form, self.arguments):
            arrays, first = job.arguments.arrays, job.arguments.first_sample
            changed = self._vetted(arrays, job.precision, first)
            if (slots.COMPENSATED in changed) == (slots.COMPENSATED in arrays):
                for name, array in changed.items():
                    arrays[name][...] = array
                return job, None
        checked = self._checked()
        lengths = self._lengths(checked.arrays, self._rooms(checked) if rooms is None else rooms)
        with out_of_memory(WHO):
            for slot in solver.written():
                checked.arrays[slot.name] = blank_series(slot, lengths[slot.name], checked)
        deployment = solver.deployment(Variant.of(checked, has_both), 0)
        compiled = deployment.compiled(deployment.program, checked)
        given = solver.signature.slots
        return solver.spares.make(form, compiled, checked, given, self.arguments), checked

    def launch(self, job: Job) -> None:
        try:
            with Progress(WHO, job, self.progress) as bar:
                run_job(job, watch=bar.show)
        except Fault as fault:
            fault.add_note(
                "A solver also tries states that the solution never reaches, as beyond an event. "
                "Let f and the events take any state: clip an index, or use interp."
            )
            raise

    def _rooms(self, checked: Checked) -> list[int]:
        """Guesses for how many of each event there must be room."""
        functions = self.solver.functions
        numbers = max(checked.samples, 1) * (functions.width + 1)
        usual = min(max(_USUAL_NUMBERS // numbers, 1), _USUAL_EVENTS)
        most = {one.place: one.terminal for one in functions.surfaces}
        most |= {place: len(checked.arrays[name]) for place, name in self._schedules.items()}
        rooms = []
        for place, (keep, last) in enumerate(zip(self.keeps, self.solver.recorded, strict=True)):
            guess = max(usual, min(last, _MOST_GUESSED_NUMBERS // numbers))
            if most[place] and most[place] * numbers <= _MOST_GUESSED_NUMBERS:
                guess = most[place]
            rooms.append(guess if keep is None else keep)
        return rooms

    def _needed(self, job: Job) -> tuple[int, ...]:
        """Gives how many of each event the solution is to hold."""
        counts = (job.arguments.arrays[f"return.count{place}"] for place in self.solver.places)
        return tuple(
            int(checks.values_of(count).max(initial=0)) if keep is None else keep
            for keep, count in zip(self.keeps, counts, strict=True)
        )

    def _lengths(self, arrays: Mapping[str, Array], events: Sequence[int]) -> dict[str, int]:
        """Gives the length of each series that the kernel writes."""
        lengths = {"y": len(arrays["t_eval"])} if "t_eval" in arrays else {}
        return lengths | {name: n for place, n in enumerate(events) for name in slots.logs(place)}

    def _warn_of_failures(self, status: Array) -> None:
        if status.size and status.min() < 0:
            warnings.warn(
                f"{WHO}: {np.count_nonzero(status < 0):,} of {len(status):,} samples failed: "
                f"{statuses.tally(status, failures=True)}; solution.status tells which. "
                f"{statuses.remedies(status, self.solver.methods)}",
                RuntimeWarning,
                stacklevel=_callers_level(),
            )

    def with_known_shapes(self) -> Self:
        keeps = [*self.keeps]
        for place, name in self._schedules.items():
            keeps[place] = next(iter(self.shape(name)), 0)
        if None in keeps:
            raise BadValue(
                f"{WHO}: events[{keeps.index(None)}] has no keep, and a lazy or traced solve must "
                "know its shapes beforehand; write eagle.ode.Event(g, keep=K) to record the first K"
            )
        return self.replace(keeps=tuple(keeps))

    def linearized(self, tangents: Mapping[str, Any], suffix: str) -> Self:
        added = {name + suffix: self.slots[name]._replace(name=name + suffix) for name in tangents}
        return self.replace(
            slots={**self.slots, **added},
            arguments={**self.arguments, **{name + suffix: x for name, x in tangents.items()}},
            layers=(*self.layers, Tangents(frozenset(tangents), suffix)),
        )

    def side_by_side(self, names: Collection[str]) -> Self | None:
        kernels = self.solver.functions.kernels
        is_free = all(variants.can_spread(kernel.program, ()) for kernel in kernels)
        return self if is_free and not names else None

    def answer(self, outcome: Outcome) -> Solution:
        times: Any = self.arguments.get("t_eval")
        if isinstance(times, list | tuple | range):
            times = np.array(times, float)
        outputs, places = outcome.outputs, self.solver.places
        outputs = structured.with_complex(outputs) if self.state.is_complex else outputs
        arrays: dict[str, Any] = {name: outputs.get(name) for name in (*slots.RESULTS, "y")}
        for name in slots.BY_EVENT:
            arrays[name] = [outputs[f"{name}[{place}]"] for place in places] or None
        return Solution(
            **arrays,
            t=times,
            record=outcome.record,
            _t0=self.arguments["t0"],
            _method=self.solver.recipe.method,
        )


def _callers_level() -> int:
    """Finds the `stacklevel` of the line that called `solve`, through however many wrappers."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__") != untraced.__module__:
        frame, level = frame.f_back, level + 1
    return level + 1 if frame else 1
