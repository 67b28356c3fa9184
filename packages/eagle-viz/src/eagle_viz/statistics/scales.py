"""Chooses the range of an axis, and whether it is logarithmic."""

from typing import NamedTuple

import numpy as np

from hawk.ir import Array

# Much beyond these, matplotlib overflows while it places ticks.
_SMALLEST, _LARGEST, _LARGEST_ON_LOG = 1e-280, 1e300, 1e100
_NOISE_ULPS = 16


class Scale(NamedTuple):
    """The range of an axis."""

    low: float
    high: float
    is_log: bool = False

    @property
    def is_point(self) -> bool:
        """Whether the ends differ by no more than rounding."""
        return self.high - self.low <= max(1e-11 * abs(self.high), _SMALLEST)

    def widened(self, share: float) -> "Scale":
        """Adds `share` of the range on either side. A single point gets room around it."""
        if self.is_point:
            room = abs(self.high) / 10 if abs(self.high) > _SMALLEST else 1
            return Scale(self.low - room, self.high + room)
        if self.is_log:
            factor = (self.high**share) / (self.low**share)
            return Scale(self.low / factor, self.high * factor, is_log=True)
        room = (self.high - self.low) * share
        return Scale(self.low - room, self.high + room)

    def spaced(self, count: int) -> Array:
        """Gives `count` values that lie evenly along the axis."""
        return (np.geomspace if self.is_log else np.linspace)(self.low, self.high, count)


def without_noise(values: Array, dtype: np.dtype, magnitude: float = 0) -> Array:
    """Gives the finite values, made equal if nearly all differ only by rounding in `dtype`.

    When numbers of some `magnitude` cancel, as a height does at the ground, what is left is
    rounding beside that magnitude. Such noise lies around zero. A decay does not, so it keeps its
    digits however small it gets.
    """
    values = values[np.isfinite(values)].astype(float)
    if dtype.kind != "f" or not values.size:
        return values
    share = _NOISE_ULPS * float(np.finfo(dtype).eps)
    middle = float(np.quantile(values, 0.5, method="nearest"))
    for centre, noise in ((0.0, share * magnitude), (middle, share * abs(middle))):
        is_near = (centre - noise <= values) & (values <= centre + noise)
        if is_near.mean() >= 0.99 and values[is_near].min() <= centre <= values[is_near].max():
            return np.where(is_near, centre, values)
    return values


def spans_decades(values: Array) -> bool:
    """Whether a linear axis would press a third of the values flat, and a log axis shows them.

    A start at zero, or a few values that rounding has made negative, do not count against it.
    """
    values = values[np.isfinite(values)]
    positive = values[_fits_log(values)]
    if positive.size < max(4, 0.6 * values.size):
        return False
    third, top = np.quantile(positive, [1 / 3, 0.99], method="nearest")
    return bool(third < top / 200 and -values.min() < top / 1e4)


def covering(values: Array, *, is_log: bool, outliers: float = 0) -> Scale:
    """Gives the values' range, less the share `outliers` at each end if that lies far off."""
    values = values[_fits_log(values) if is_log else np.abs(values) <= _LARGEST]
    if not values.size:
        return Scale(0, 0)
    whole = Scale(float(values.min()), float(values.max()), is_log)
    low, high = map(float, np.quantile(values, [outliers, 1 - outliers], method="nearest"))
    if (bulk := Scale(low, high, is_log)).is_point:
        return whole
    reach = bulk.widened(0.25 if is_log else 1)
    return Scale(
        whole.low if whole.low >= reach.low else bulk.low,
        whole.high if whole.high <= reach.high else bulk.high,
        is_log,
    )


def _fits_log(values: Array) -> Array:
    return (values >= 1 / _LARGEST_ON_LOG) & (values <= _LARGEST_ON_LOG)
