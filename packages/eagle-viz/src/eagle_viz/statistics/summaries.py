"""Reduces an ensemble to what a figure can show, in a time that hardly grows with its size."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from eagle.drawing import Ensemble
from eagle_viz.statistics.scales import Scale, covering, spans_decades, without_noise
from hawk.ir import Array

QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
# A quantile of this many random samples is within about half a percentile of the exact one.
MOST_SAMPLES = 10_000
# Samples with times of their own are interpolated one by one.
_MOST_INTERPOLATED = 2_000
_MOST_TIMES, _MOST_SIZED, _PATHS, _BINS = 400, 100, 5, 48


class Quantiles(NamedTuple):
    """One component's quantiles over time, among the samples that run then and are finite."""

    times: Array
    #: `(5, T)`, or `(1, T)` with the share that is true. NaN where there is no such sample.
    levels: Array


class Path(NamedTuple):
    """One component of one sample over time."""

    times: Array
    values: Array
    #: Whether the last point is where the sample stopped.
    stops: bool


class Histogram(NamedTuple):
    """A histogram, and how many values it lacks."""

    counts: Array
    edges: Array
    scale: Scale
    not_finite: int
    off_scale: int


class Run:
    """The samples of an ensemble, each of which runs over an interval of time."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        starts, ends = ensemble.starts.astype(float), ensemble.ends.astype(float)
        self.ends, self.early, self.late = ends, np.minimum(starts, ends), np.maximum(starts, ends)
        self.is_backward = bool((ends < starts).any() and not (ends > starts).any())
        # One that stopped where it started has not run: it had finished before a resume, say.
        ran = np.isfinite(self.early) & np.isfinite(self.late)
        ran &= ~(ensemble.stopped & (starts == ends))
        # In a random order, since every k-th sample of a sweep over a grid is no fair choice.
        self.order = np.random.default_rng(0).permutation(np.flatnonzero(ran))
        self._early, self._late = self.early[self.order], self.late[self.order]
        self.span = self._span()

    def _span(self) -> Scale:
        """Chooses the time axis, which is logarithmic if the times span decades."""
        if not self.order.size:
            return covering(self.ends, is_log=False)
        whole, times = Scale(self._early.min(), self._late.max()), self.ensemble.times
        times = times if times.ndim == 1 else times[:, self.order[:_MOST_INTERPOLATED]]
        times = times[(whole.low <= times) & (times <= whole.high)]
        seen = times if times.size else self.ends[self.order[:MOST_SAMPLES]]
        if whole.low < 0 or whole.low > whole.high / 100 or not spans_decades(seen):
            return whole
        return Scale(covering(seen, is_log=True).low, whole.high, is_log=True)

    def running(self) -> tuple[Array, Array]:
        """Gives times in the run's order, and exactly how many samples run on from each."""
        early, late = np.sort(self._early), np.sort(self._late)
        distinct = [ends[np.diff(ends, prepend=-np.inf) > 0] for ends in (early, late)]
        changes = np.union1d(*(ends.clip(self.span.low) for ends in distinct))
        times = changes if changes.size <= _MOST_TIMES else self.span.spaced(_MOST_TIMES)
        side: Literal["left", "right"] = "left" if self.is_backward else "right"
        counts = np.searchsorted(early, times, side) - np.searchsorted(late, times, side)
        if self.is_backward:
            times, counts = times[::-1], counts[::-1]
        # At the very end, the line falls only by those that stop there.
        if times.size:
            is_there = self.early <= times[-1] if self.is_backward else self.late >= times[-1]
            counts[-1] = np.count_nonzero(is_there & ~self.ensemble.stopped)
        return times, counts

    def quantiles(self, labels: Sequence[str]) -> dict[str, Quantiles]:
        """Gives the quantiles of these components, at no more times than a panel can show."""
        if not labels:
            return {}
        planes = [self.ensemble.paths[label] for label in labels]
        is_shared = self.ensemble.times.ndim == 1
        moments = [
            (time, [_levels(*pair) for pair in zip(values, planes, strict=True)])
            for time, values in (self._saved(planes) if is_shared else self._interpolated(labels))
        ]
        times = np.array([time for time, _ in moments], float)
        return {
            label: Quantiles(times, np.array([levels[k] for _, levels in moments]).T)
            for k, label in enumerate(labels)
        }

    def _saved(self, planes: Sequence[Array]) -> Iterator[tuple[float, list[Array]]]:
        """Yields each time and the running samples' values, if all were saved at the same times."""
        times, early, late = self.ensemble.times, self._early, self._late
        frames = np.flatnonzero((self.span.low <= times) & (times <= self.span.high))
        for frame in _thinned(frames, _MOST_TIMES):
            # Chosen anew for each frame, so that the last few to run are all seen.
            time = times[frame]
            for count in (2 * MOST_SAMPLES, len(early)):
                samples = self.order[:count][(early[:count] <= time) & (time <= late[:count])]
                if len(samples) >= MOST_SAMPLES:
                    break
            yield time, [plane[frame][samples[:MOST_SAMPLES]] for plane in planes]

    def _interpolated(self, labels: Sequence[str]) -> Iterator[tuple[float, list[Array]]]:
        """Yields the same as `_saved`, where each sample was saved at times of its own."""
        own = [self._paths(sample, labels) for sample in self.order[:_MOST_INTERPOLATED]]
        own = [paths for paths in own if paths[0].times.size]
        grid = np.unique(np.concatenate([[], *(paths[0].times for paths in own)]))
        grid = _thinned(grid[grid >= self.span.low], _MOST_TIMES)
        values = np.full((len(grid), len(labels), len(own)), np.nan)
        for column, paths in enumerate(own):
            rising = np.argsort(paths[0].times)
            for k, (times, path, _) in enumerate(paths):
                values[:, k, column] = np.interp(grid, times[rising], path[rising], np.nan, np.nan)
        return zip(grid, map(list, values), strict=True)

    def magnitude(self, label: str) -> float:
        """Estimates how large a component has been, which tells its rounding from its spread.

        Without frames the other components stand in, but only where some value is exactly zero.
        """
        ensemble, some = self.ensemble, self.order[:_MOST_SIZED]
        if label in ensemble.paths:
            seen = [_thinned(ensemble.paths[label][:, some], _MOST_TIMES)]
        else:
            others = [*ensemble.finals.values()][:_MOST_SIZED]
            seen = [finals[some] for finals in others] if 0 in ensemble.finals[label] else []
        each = np.zeros(len(some))
        for values in seen:
            sizes = np.abs(np.atleast_2d(values).astype(float))
            each = np.maximum(each, sizes.max(axis=0, initial=0, where=np.isfinite(sizes)))
        # The median, for one sample that blows up says nothing of the rest.
        return float(np.quantile(each, 0.5, method="nearest")) if some.size else 0

    def paths(self, label: str) -> list[Path]:
        """Gives the paths of a few samples, short-lived to long-lived, the same for each label."""
        some = self.order[:MOST_SAMPLES]
        by_life = some[np.argsort(self.late[some] - self.early[some], kind="stable")]
        parts = np.array_split(by_life, _PATHS)
        return [self._paths(part[len(part) // 2], [label])[0] for part in parts if part.size]

    def _paths(self, sample: int, labels: Sequence[str]) -> list[Path]:
        """Gives one sample's paths: the frames that were saved while it ran, and then its stop."""
        ensemble, end = self.ensemble, self.ends[sample]
        every = ensemble.times if ensemble.times.ndim == 1 else ensemble.times[:, sample]
        frames = np.flatnonzero((self.early[sample] <= every) & (every <= self.late[sample]))
        times, stops = every[frames], bool(ensemble.stopped[sample]) and frames.size > 0
        if stops and not np.isfinite(every[frames[-1] + 1 :]).any():
            # Frames ended first. A line on to the stop is fair only over no more than their gap.
            stops = bool(abs(end - times[-1]) <= np.abs(np.diff(times[-2:])).sum())
        values = [ensemble.paths[label][frames, sample].astype(float) for label in labels]
        if not stops:
            return [Path(times, path, stops) for path in values]
        return [
            Path(np.append(times, end), np.append(path, ensemble.finals[label][sample]), stops)
            for label, path in zip(labels, values, strict=True)
        ]


def _thinned(values: Array, most: int) -> Array:
    """Chooses at most `most` values evenly, with the first and the last."""
    if len(values) <= most:
        return values
    return np.take(values, np.linspace(0, len(values) - 1, most).round().astype(int), axis=0)


def _levels(values: Array, plane: Array) -> Array:
    """Gives the quantiles of the finite values, or for a bool plane the share that is true."""
    values = np.sort(values[np.isfinite(values)])
    if plane.dtype == np.bool_:
        return np.array([values.mean() if values.size else np.nan])
    if not values.size:
        return np.full(len(QUANTILES), np.nan)
    # By rank, so that each level is a value that some sample has.
    ranks: Array = np.round(QUANTILES * (values.size - 1)).astype(int)
    return values[ranks].astype(float)


def histogram(finals: Array, magnitude: float = 0) -> Histogram:
    """Bins every final value. `magnitude` is that of the numbers that they were computed from."""
    values = without_noise(finals, finals.dtype, magnitude)
    scale = covering(values, is_log=spans_decades(values), outliers=0.005)
    if finals.dtype == np.bool_:
        edges = np.array([-0.5, 0.5, 1.5])
    elif scale.is_point:
        edges = scale.high + np.array([-1, 1]) * (scale.widened(0).high - scale.high) / 20
    elif finals.dtype.kind in "iu" and not scale.is_log and abs(scale.high) < 2**50:
        # Each bin holds equally many integers, or the counts would show a comb.
        width = np.ceil((scale.high - scale.low + 1) / _BINS)
        edges = np.arange(scale.low - 0.5, scale.high + width, width)
    else:
        edges = scale.spaced(min(_BINS, max(12, int(2 * values.size**0.5))) + 1)
    counts = np.histogram(values, edges)[0]
    not_finite, off_scale = finals.size - values.size, int(values.size - counts.sum())
    return Histogram(counts, edges, scale, not_finite, off_scale)
