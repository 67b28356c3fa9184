"""`solve`: its arguments, in SciPy's forms and in ours."""

import functools
import inspect
import math
import reprlib
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, Literal, Never, SupportsIndex

import numpy as np

from eagle.ode.calls import TAKEN, Solving, solver_for
from eagle.ode.equations import WHO, translated
from eagle.ode.solutions import Solution
from eagle.ode.tableaux import METHODS, Rosenbrock, Tableau
from eagle.plugins import are_plain, wrapper_for
from hawk.arrays import shape_of
from hawk.errors import BadType, BadValue, suggestion
from hawk.ir import Array, Role, Slot, Type
from hawk.running import Settings, switch, whole_number
from hawk.system import untraced

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# Each component is a variable of the kernel. Far more of them are likelier to be samples.
_WIDEST = 1000
# A stiff step factors a matrix, which takes the cube of this many operations.
_WIDEST_STIFF = 50
_FOR_SCIPYS = {
    "events": "; pass them as until=",
    "first_step": "; pass it as dt=",
    "dense_output": "; give the times that you need as t_eval=",
    **dict.fromkeys(("jac", "jac_sparsity"), "; leave it out, for f is differentiated"),
    "vectorized": "; leave it out, and write f for one sample",
}


@untraced
def solve(
    f: Callable[..., Any],
    t_span: "Sequence[Any] | Array",
    y0: "ArrayLike | Sequence[Any]",
    args: Sequence[Any] | None = (),
    method: Literal["dopri5", "tsit5", "dop853", "rosenbrock", "rk4"] | str = "dopri5",
    rtol: "ArrayLike" = 1e-6,
    atol: "ArrayLike" = 1e-9,
    dt: "ArrayLike | None" = None,
    max_step: "ArrayLike | None" = None,
    t_eval: "ArrayLike | None" = None,
    tstops: "ArrayLike | None" = None,
    until: Callable[..., Any] | Sequence[Callable[..., Any]] = (),
    max_steps: SupportsIndex = 100_000,
    record: bool = False,
    *,
    samples: int | None = None,
    first_sample: int = 0,
    progress: bool | None = None,
    targets: Collection[str] | None = None,
    **unknown: Never,
) -> Solution:
    """Solves `y' = f(t, y, *args)` for each sample, with steps of its own.

    Args:
        f: The slope, as plain Python for one sample.
        t_span: The pair `(t0, t1)`. Each is a number or `(n,)`.
        y0: The first state: `(W, n)`, or `(W,)` for all the samples.
        args: The further arguments of `f`. Each is a number or `(n,)`, unless `f` annotates it.
        method: "dopri5", "tsit5", "dop853", "rosenbrock" for stiff problems, or "rk4".
        rtol: The relative tolerance: a number or `(n,)`.
        atol: The absolute tolerance, which may have a value for each component.
        dt: The step of "rk4", and the first step of the others, which otherwise choose it.
        max_step: The longest step.
        t_eval: The times at which to save the state: `(T,)`, or `(T, n)` padded with NaN.
        tstops: Times at which `f` may jump. The solver lands on each, and starts afresh.
        until: Events `g(t, y, *args)`. The first to cross zero, in its `direction` if it has that
            attribute, stops the sample.
        max_steps: The most steps that a sample may make.
        record: Whether to keep the arguments, so that `eagle.diff.reverse` takes its `record`.
        samples: The number of samples, where no array gives it.
        first_sample: The number of the first sample, for a shard of a larger ensemble.
        progress: Whether to show a bar. By default a terminal or notebook gets one after 2 seconds.
        targets: The backends that may run it. By default the arrays choose.
        **unknown: Any other name is refused. For one of SciPy's, the error says what to write.

    Returns:
        Where each sample stopped and why, and its states at `t_eval`.

    Examples:
        >>> def fall(t, y, g):
        ...     return y[1], -g
        >>> solution = solve(fall, (0, 10), [20, 0], ([10, 2.5],), until=lambda t, y, g: y[0])
        >>> solution.t_final.round(9)
        array([2., 4.])
    """
    if unknown:
        name = next(iter(unknown))
        hint = _FOR_SCIPYS.get(name) or suggestion(name, inspect.signature(solve).parameters)
        raise BadType(f"{WHO}: there is no option {name!r}{hint or '; leave it out'}")
    tableau, args = _method(method, dt), () if args is None else args
    if not isinstance(args, list | tuple):
        remedy = (
            f"write method={args!r}" if isinstance(args, str) else "give a tuple, as in args=(k,)"
        )
        raise BadType(f"{WHO}: args is {reprlib.repr(args)}; {remedy}")
    try:
        t0, t1 = t_span
    except (TypeError, ValueError):
        raise BadValue(
            f"{WHO}: t_span is {reprlib.repr(t_span)}; give the pair (t0, t1), before y0. "
            "Times to save go in t_eval="
        ) from None
    y0 = _stacked(y0)
    equations = translated(f, until, _width(y0, tableau), args, TAKEN)
    given: dict[str, Any] = {
        "y0": y0,
        **{slot.name: value for slot, value in zip(equations.args, args, strict=True)},
        "t0": t0,
        "t1": t1,
        "rtol": rtol,
        "atol": _shared(atol),
        "dt": 0.0 if dt is None else dt,
        "max_step": math.inf if max_step is None else max_step,
        "max_steps": min(whole_number(WHO, "max_steps", max_steps), Type.I64.highest),
    }
    times = {"t_eval": t_eval, "tstops": tstops}
    given |= {name: _shared(value) for name, value in times.items() if value is not None}
    solver = functools.partial(
        solver_for, tableau, equations, frozenset(given), Settings(targets).targets
    )
    options = {"samples": samples, "first_sample": first_sample}
    call = Solving(solver, given, options, bool(switch(WHO, "record", record)))
    call.progress, call.is_dt_given = switch(WHO, "progress", progress), dt is not None
    if samples is None and not any(map(call.has_samples, given)):
        options["samples"] = 1
    wrapper = wrapper_for(call)
    solution: Solution = wrapper.wrap(call) if wrapper else call.answer(call.run())
    return solution


def _method(name: object, dt: object) -> Tableau | Rosenbrock:
    if not isinstance(name, str) or name not in METHODS:
        # SciPy also takes classes. "rk45" must not be led to the fixed step of "rk4".
        spelt = str(getattr(name, "__name__", name)).upper()
        hint = suggestion(spelt if spelt in METHODS else str(name), METHODS)
        if spelt in ("RADAU", "BDF", "LSODA"):
            hint = "; use 'rosenbrock' for a stiff problem"
        raise BadValue(f"{WHO}: method is {name!r}{hint or '; give one of ' + ', '.join(METHODS)}")
    if name == "rk4" and dt is None:
        raise BadValue(f"{WHO}: 'rk4' has a fixed step; give it as dt=")
    return METHODS[name]


def _stacked(y0: Any) -> Any:
    """Spreads components such as `[heights, 0]`, where a number serves all the samples."""
    is_mixed = isinstance(y0, list | tuple) and {type(part) for part in y0} > {np.ndarray}
    if not is_mixed or not are_plain(y0):
        return y0
    arrays = [part for part in y0 if type(part) is np.ndarray]
    if len({part.shape for part in arrays}) > 1 or any(isinstance(p, list | tuple) for p in y0):
        return y0
    return [part if type(part) is np.ndarray else np.full(arrays[0].shape, part) for part in y0]


def _width(y0: object, method: object) -> int:
    shape = shape_of(WHO, Slot("y0", Role.INPUT, Type.FLOAT, (1,)), y0)
    if len(shape) not in (1, 2) or not shape[0]:
        hint = "" if shape else ", so [y0] for one equation"
        raise BadValue(
            f"{WHO}: y0 has the shape {shape}; give (W,), or (W, n) with the samples last{hint}"
        )
    if shape[0] > _WIDEST:
        raise BadValue(
            f"{WHO}: y0 has {shape[0]:,} components, and the most is {_WIDEST:,}; if those are "
            f"samples, put them last: {'y0.T' if len(shape) == 2 else 'y0[None]'}"
        )
    if isinstance(method, Rosenbrock) and shape[0] > _WIDEST_STIFF:
        raise BadValue(
            f"{WHO}: y0 has {shape[0]} components, and the most for a stiff method is "
            f"{_WIDEST_STIFF}; use an explicit method, or split the system"
        )
    return int(shape[0])


def _shared(value: object) -> object:
    """Makes a list of times or tolerances, so that they have no say in the precision."""
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind in "biuf":
        return value.tolist()
    return value
