"""A solve as one job: the kernel that is made for it, the checks of its times, and its outputs."""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from eagle.ode.equations import WHO, Equations
from eagle.ode.integrator import integrator
from eagle.ode.solutions import Solution, remedies, tally
from eagle.ode.tableaux import Rosenbrock, Tableau
from eagle.plans.calls import JobCall, Progress, require_memory
from eagle.plans.inspection import to_numpy
from eagle.wrapping import Outcome
from hawk.arrays import on_host, transfers
from hawk.errors import BadValue, Fault, out_of_memory
from hawk.generating import kernel_of
from hawk.ir import Array, Role, Slot, Type
from hawk.running import Checked, Deployment, Job, Settings, run_job
from hawk.system import untraced

if TYPE_CHECKING:
    from eagle.plans.recording import JobRecord

_RESULTS = "t_final", "y_final", "steps", "event", "status"
_CONSTANTS = "rtol", "atol", "dt", "max_step", "tstops"
#: The names that no argument of `f` can have.
TAKEN = (*_RESULTS, *_CONSTANTS, "y0", "t0", "t1", "max_steps", "t_eval", "y")


@functools.lru_cache(maxsize=64)
def solver_for(
    method: Tableau | Rosenbrock,
    equations: Equations,
    names: frozenset[str],
    targets: tuple[str, ...] | None,
    is_recorded: bool,
) -> Deployment:
    """Makes the solver for arguments of these `names`."""
    state = (len(equations.variables) - 1,)
    slots = [Slot(name, Role.INPUT, Type.FLOAT, state) for name in ("y0", "atol")]
    slots += [Slot(name, Role.INPUT, Type.FLOAT) for name in ("t0", "t1", "rtol", "dt", "max_step")]
    slots.append(Slot("max_steps", Role.PARAM, Type.I64))
    if "t_eval" in names:
        slots.append(Slot("t_eval", Role.SERIES, Type.FLOAT, axes=1))
        slots.append(Slot("y", Role.MUTABLE_SERIES, Type.FLOAT, state, axes=1))
    if "tstops" in names:
        slots.append(Slot("tstops", Role.TABLE, Type.FLOAT, axes=1))
    derived = equations.derived(is_stiff=isinstance(method, Rosenbrock), is_recorded=is_recorded)
    kernel = kernel_of(integrator(method, derived), WHO, slots, equations.args, checked=False)
    return Deployment(kernel, Settings(targets))


def _warn_of_failures(status: Array) -> None:
    if failed := np.count_nonzero(status < 0):
        warnings.warn(
            f"{WHO}: {failed:,} of {len(status):,} samples failed: "
            f"{tally(status, failures=True)}; solution.status tells which. {remedies(status)}",
            RuntimeWarning,
            stacklevel=_callers_level(),
        )


def _callers_level() -> int:
    """Finds the `stacklevel` of the line that called `solve`, through however many wrappers."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__") != untraced.__module__:
        frame, level = frame.f_back, level + 1
    return level + 1 if frame else 1


class Solving(JobCall):
    """A call of `solve`. Its outputs are the arrays of a `Solution`."""

    #: Without it the solver chooses the first step, which it is told by a `dt` of 0.
    is_dt_given = False
    constants = _CONSTANTS

    def __init__(
        self,
        solver: Callable[[bool], Deployment],
        arguments: Mapping[str, Any],
        options: Mapping[str, Any],
        is_recorded: bool,
    ) -> None:
        """Makes the call. `solver` gives the deployment with or without what a record needs."""
        self.solver, self.record = solver, is_recorded
        deployment = solver(is_recorded)
        signature = deployment.signature
        slots = tuple(slot for slot in signature.slots if slot.name != "y")
        super().__init__(deployment, signature._replace(slots=slots), (), arguments, options)
        returned = deployment.kernel.program.slots_of(Role.RESULT)
        self.results = {slot.name.partition(".")[2]: slot for slot in returned}

    def run(self) -> Outcome:
        deployment = self.solver(self.record)  # a wrapper may have changed `record`
        checked = self.checked(self.arguments)
        with out_of_memory(WHO):
            self._add_arrays(checked)
        record = self._record(deployment, checked) if self.record else None
        job = Job.of(deployment.compiled(deployment.program, checked), checked)
        try:
            with Progress(WHO, job, self.progress) as bar:
                run_job(job, watch=bar.show)
        except Fault as fault:
            fault.add_note(
                "A solver also tries states that the solution never reaches, as beyond an event. "
                "Let f and the events take any state: clip an index, or use interp."
            )
            raise

        arrays = job.arguments.arrays
        if record:
            record.note_steps(arrays[self.results["steps"].name])
        outputs = {name: job.output(slot.name) for name, slot in self.results.items()}
        if "y" in arrays:
            y = np.moveaxis(arrays["y"], 0, 1)
            outputs["y"] = job.staging.exported(y) if job.staging else y
        _warn_of_failures(to_numpy(outputs["status"]))
        return Outcome(outputs, record)

    def _record(self, deployment: Deployment, checked: Checked) -> "JobRecord":
        from eagle.plans.recording import JobRecord, Rerun

        outputs = {name: slot.name for name, slot in self.results.items()}
        if "t_eval" in self.slots:
            outputs["y"] = "y"
        kernels, optional = [deployment.kernel.program], ("t0", "t1", "t_eval")
        rerun = Rerun(deployment, deployment.program, kernels, outputs, optional, transposed=["y"])
        rerun = rerun._replace(has_forward_mode=False)
        return JobRecord(self, checked, rerun)

    def _add_arrays(self, checked: Checked) -> None:
        """Checks the tolerances and the times, and adds the array of the saved states."""
        arrays = checked.arrays
        require_positive(arrays, "rtol", "atol", "max_step")
        if self.is_dt_given:
            require_positive(arrays, "dt")
        if "tstops" in arrays:
            arrays["tstops"] = np.sort(on_host(arrays["tstops"]))
        if "t_eval" in arrays:
            shape, dtype = (len(arrays["y0"]), *arrays["t_eval"].shape), checked.precision.dtype
            what = f"{shape[1]:,} states of each of {checked.samples:,} samples"
            require_memory(WHO, what, [(*shape, dtype.itemsize)], "give fewer times in t_eval")
            require_times(arrays["t_eval"], arrays["t0"], arrays["t1"], checked.first_sample)
            # The user gets it contiguous, and the kernel sees the times first.
            y = transfers.empty(checked.device, shape, dtype, checked.like)
            arrays["y"] = np.moveaxis(y, 0, 1)

    def answer(self, outcome: Outcome) -> Solution:
        times: Any = self.arguments.get("t_eval")
        if isinstance(times, list | tuple | range):
            times = np.array(times, float)
        arrays: dict[str, Any] = {"y": None, **outcome.outputs}
        return Solution(
            **{name: arrays[name] for name in (*_RESULTS, "y")},
            t=times,
            record=outcome.record,
            _t0=self.arguments["t0"],
        )


def _values(array: Array) -> Array:
    """Gives an array in main memory, with one sample for all where they share it."""
    return on_host(array if array.strides[-1] else array[..., :1])


def require_positive(arrays: Mapping[str, Array], *names: str) -> None:
    for name in names:
        values = _values(arrays[name])
        if (wrong := values[~(values > 0)]).size:
            raise BadValue(f"{WHO}: {name} is {wrong[0]}; give a number above 0")


def require_times(t_eval: Array, t0: Array, t1: Array, first_sample: int) -> None:
    """Refuses times that are not in order from `t0` to `t1`. NaN may pad the end."""
    times, start, end = map(_values, (t_eval, t0, t1))
    way = np.where(end < start, -1.0, 1.0)
    is_padding = np.isnan(times)
    if times.shape[-1] == 1 and len(times):  # then its ends and its own order tell all
        with np.errstate(invalid="ignore"):
            rises, falls = (np.any(sign * np.diff(times, axis=0) > 0) for sign in (1, -1))
        unsorted = np.where(way > 0, falls, rises)
        times = np.array([np.fmin.reduce(times), np.fmax.reduce(times)])
    else:
        unsorted = np.any(way * times[1:] < way * times[:-1], axis=0)
    unsorted = unsorted | np.any(is_padding[:-1] & ~is_padding[1:], axis=0)
    earliest, latest = np.minimum(start, end), np.maximum(start, end)
    outside = np.any((times < earliest) | (times > latest) | np.isinf(times), axis=0)
    for wrong, problem in (
        (unsorted, "is not sorted from t0 towards t1{}; sort it, and put any NaN last"),
        (outside, "has a time outside the span{}; keep it from t0 to t1, or pad it with NaN"),
    ):
        if wrong.any():
            where = f" in sample {first_sample + int(wrong.argmax())}" if wrong.size > 1 else ""
            raise BadValue(f"{WHO}: t_eval {problem.format(where)}")
