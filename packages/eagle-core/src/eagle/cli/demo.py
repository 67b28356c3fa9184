"""`eagle demo`: drops fragments, times the run, and checks it against plain Python."""

import functools
import math
import sys
import time
from pathlib import Path

import numpy as np

import hawk
from eagle.cli import debris
from eagle.cli.doctor import advice_if_slow
from eagle.drawing import Scatter
from eagle.plugins import render, why_not
from eagle.simulation.results import SimResult
from eagle.simulation.simulating import simulate
from hawk.ir import Array
from hawk.running import discovery

_MAX_STEPS = 100_000
_CHECKED = 5
# In metres. The kernel's fused multiply-adds and its exp round differently from Python's.
_TOLERANCE = 1e-6
_SHADES, _ROWS, _COLUMNS = " .:-=+*#%@", 12, 64


def run(samples: int, picture: Path) -> int:
    """Drops the fragments and reports on them. The status is 1 if plain Python disagrees."""
    planes = debris.fragments(samples)
    backend = discovery.choose("fall", None, planes)
    print(
        f"{samples:,} fragments of a break-up {debris.START[2] / 1e3:.0f} km up fall "
        "through wind and air, each until it lands."
    )
    if advice := advice_if_slow(backend):
        print(f"Note: {advice}, or pass a small --samples.")
    sys.stdout.flush()

    drop = functools.partial(simulate, debris.fall, r=debris.START, dt=debris.DT)
    started = time.perf_counter()
    drop(max_steps=0, **{name: plane[..., :0] for name, plane in planes.items()})
    compiled = time.perf_counter()
    result = drop(max_steps=_MAX_STEPS, **planes)
    seconds = time.perf_counter() - compiled

    east, north = result.r[:2] / 1e3
    print("", *_map(east, north), "", sep="\n")
    print(f"{result.finished.sum():,} landed".ljust(22), f"{'5%':>7}{'median':>8}{'95%':>8}")
    minutes = result.sample_steps * debris.DT / 60
    for name, values in {"km east": east, "km north": north, "minutes aloft": minutes}.items():
        print(f"  {name:<20}", *(f"{x:8.1f}" for x in np.percentile(values, [5, 50, 95])), sep="")

    steps = int(result.sample_steps.sum())
    print(
        f"\n{steps:,} steps ({result.sample_steps.min():,} to {result.steps:,} each) in "
        f"{seconds:.2f} s: {steps / seconds / 1e6:,.2f} million steps per second.\n"
        f"That is one whole call of simulate, in float64 on {backend.target!r} with "
        f"a team of {hawk.get_num_threads()}.\nIt counts only the steps that samples "
        f"needed, and not the {compiled - started:.2f} s to compile or load the kernel.\n"
    )
    status = _check(planes, result)
    _save_picture(east, north, picture)
    return status


def _save_picture(east: Array, north: Array, path: Path) -> None:
    """Saves a map of the landings, or says why it could not."""
    if problem := why_not("scatter"):
        print(f"No picture was saved: {problem}.")
        return
    title = f"Where {len(east):,} fragments land"
    figure = render("scatter", Scatter(east, north, title, "km east", "km north"))
    try:
        figure.savefig(path)
    except (OSError, ValueError) as error:
        print(f"No picture was saved: {error}; choose another file with --picture.")
    else:
        print(f"Saved a picture as {path}.")


def _check(planes: dict[str, Array], result: SimResult) -> int:
    """Drops a few samples again in plain Python, and gives 1 if any lands elsewhere, else 0."""
    samples = np.unique(np.linspace(0, result.n - 1, _CHECKED, dtype=int))
    worst = 0.0
    for i in samples:
        fragment = {name: plane[..., i].tolist() for name, plane in planes.items()}
        place, steps = debris.fall_in_python(**fragment)
        miss = math.dist(place, result.r[:, i])
        if not miss <= _TOLERANCE or steps != result.sample_steps[i]:
            print(
                f"eagle demo: sample {i} landed at {result.r[:, i].tolist()} after "
                f"{result.sample_steps[i]} steps, but plain Python gives {place} after {steps}; "
                "please report this with the output of 'eagle doctor'",
                file=sys.stderr,
            )
            return 1
        worst = max(worst, miss)
    checked = "1 sample" if len(samples) == 1 else f"{len(samples)} samples"
    print(f"Plain Python agrees on {checked}: the same steps, within {worst:.0e} m.")
    return 0


def _map(east: Array, north: Array) -> list[str]:
    """Draws the density of the landings in ASCII shades, with north at the top."""
    shown = np.isfinite(east + north)
    counts, ys, xs = np.histogram2d(north[shown], east[shown], bins=(_ROWS, _COLUMNS))
    levels = np.ceil(np.sqrt(counts / max(counts.max(), 1)) * (len(_SHADES) - 1)).astype(int)
    rows = [
        f"{(ys[i] + ys[i + 1]) / 2:8.1f} |{''.join(_SHADES[level] for level in levels[i])}".rstrip()
        for i in reversed(range(_ROWS))
    ]
    axis = f"{xs[0]:<8.1f}{'km east':^{_COLUMNS - 16}}{xs[-1]:>8.1f}"
    return ["km north", *rows, f"{'':9}+{'-' * _COLUMNS}", f"{'':10}{axis}"]
