"""Results as the `Ensemble` that a renderer draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eagle import drawing, plugins
from eagle.plans.inspection import counted, near
from eagle.simulation.results import SimResult
from hawk.errors import BadValue, suggestion
from hawk.ir.types import Array, Type


def of_simulation(result: SimResult, names: Sequence[str]) -> Any:
    # A table has no axis of samples, and a series is no state at one moment.
    planes = {name: near(a) for name, a in result.state.items() if name not in result._indexed}
    frames = {name: near(saved) for name, saved in result.saved.items()}
    finals = rows("SimResult.plot", planes, names)
    paths = rows("SimResult.plot", frames, (), axis=1)
    steps, finished, first = near(result.sample_steps), near(result.finished), result._first_step
    count = max(map(len, frames.values()), default=0)
    every = float(min(result.save_every or 1, Type.I64.highest))
    ensemble = drawing.Ensemble(
        title=f"{counted(result.n, 'sample')}: {np.count_nonzero(finished):,} finished",
        clock="step",
        starts=np.minimum(steps, first),
        ends=steps,
        stopped=finished,
        finals=finals,
        times=first + every * np.arange(count),
        paths={label: path for label, path in paths.items() if label in finals},
    )
    return plugins.render("ensemble", ensemble)


def rows(
    who: str, planes: Mapping[str, Array], chosen: Sequence[str], axis: int = 0
) -> dict[str, Array]:
    """The components of some planes by their labels, such as "r[2]". Their axes begin at `axis`.

    `chosen` has names of planes or labels, in the order wanted, or is empty for all.
    """
    found = {
        (name, f"{name}{[*index] if index else ''}"): plane[(slice(None),) * axis + index]
        for name, plane in planes.items()
        for index in np.ndindex(plane.shape[axis:-1])
    }
    known = dict.fromkeys(name for names in found for name in names)
    for name in chosen:
        if not isinstance(name, str) or name not in known:
            choice = f"; choose from {', '.join([*known][:20]) or 'none'}"
            hint = suggestion(str(name), known) or choice
            hint = "; give each name as an argument" if isinstance(name, list | tuple) else hint
            raise BadValue(f"{who}: there is no {name!r} to draw{hint}")
    return {
        label: row
        for name in chosen or planes
        for (plane, label), row in found.items()
        if name in (plane, label)
    }
