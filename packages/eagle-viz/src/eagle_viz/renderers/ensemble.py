"""Draws a run of many samples: quantiles over time, how many still run, and the final values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.gridspec import SubplotSpec
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from eagle.drawing import Ensemble
from eagle_viz import wording
from eagle_viz.figures import fonts
from eagle_viz.figures.picture import FAINT, INK, Picture
from eagle_viz.statistics.scales import Scale, covering, spans_decades, without_noise
from eagle_viz.statistics.summaries import Quantiles, Run, histogram
from hawk.ir import Array

# Components have a row each if they have paths, and otherwise a third of one.
_MOST_ROWS, _COLUMNS = 6, 3
_GRID = "#e9ecf0"
_OUTER, _INNER, _BARS, _MEDIAN, _PATH = "#d5e4f6", "#a3c3e9", "#6f9fd8", "#17457d", "#d9730d"


def draw(ensemble: Ensemble) -> Picture:
    """Gives a figure with a row for each component that was saved over time.

    Such a row has its quantiles and a histogram of its final values. The other components get the
    histogram alone, and one panel counts the samples that still run.
    """
    if not ensemble.ends.size:
        figure = Picture((9, 0.6), dpi=110, facecolor="white")
        _write(figure.suptitle, ensemble.title, 11, 110, y=0.5, va="center")
        return figure

    run = Run(ensemble)
    traced = [label for label in ensemble.finals if label in ensemble.paths][:_MOST_ROWS]
    others = [label for label in ensemble.finals if label not in ensemble.paths]
    others = others[: _COLUMNS * min(_MOST_ROWS - len(traced), 4)]
    if traced:
        columns = _COLUMNS
        heights = [*[1.75] * len(traced), 1.3, *[1.5] * math.ceil(len(others) / columns)]
    else:
        columns = 2 if len(others) == 4 else max(min(len(others), _COLUMNS), 1)
        heights = [*[1.7] * math.ceil(len(others) / columns), 1.5]

    figure = Picture((9, sum(heights) + 0.9), dpi=110, facecolor="white", layout="constrained")
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    timeline = _panel(figure, grid[len(traced), :-1] if traced else grid[-1, :])
    _draw_running(timeline, run)
    for row, (label, quantiles) in enumerate(run.quantiles(traced).items()):
        _draw_quantiles(_panel(figure, grid[row, :-1], timeline), run, label, quantiles)
        _draw_histogram(_panel(figure, grid[row, -1]), run, label)
    for k, label in enumerate(others):
        row = k // columns + (len(traced) + 1 if traced else 0)
        _draw_histogram(_panel(figure, grid[row, k % columns]), run, label)
    if traced and len(run.order) > 1:
        _draw_legend(figure.add_subplot(grid[len(traced), -1]), run)

    _write(figure.suptitle, ensemble.title, 11, 110)
    if hidden := [label for label in ensemble.finals if label not in {*traced, *others}]:
        note = (
            f"{len(ensemble.finals) - len(hidden)} of {len(ensemble.finals):,} components; "
            f"to see others, name them: plot({hidden[0]!r})"
        )
        _write(figure.supxlabel, note, 8.5, 120, color=FAINT)
    figure.align_ylabels()
    return figure


def _write(put: Callable[..., Any], text: str, size: float, room: int, **style: Any) -> None:
    """Hands `put` a text that is escaped, cut to `room` characters and drawn literally."""
    text = wording.shorten(fonts.escaped(text), room, "…")
    put(text, **{"color": INK, **style}, **fonts.style(text, size))


def _panel(figure: Picture, place: SubplotSpec, timeline: Axes | None = None) -> Axes:
    """Adds axes in the figure's style. With a `timeline`, they share its time axis."""
    axes = figure.add_subplot(place, sharex=timeline, facecolor="white")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(which="both", colors=FAINT, labelsize=8, labelbottom=timeline is None)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set(color=FAINT, fontsize=8)
    axes.grid(color=_GRID, linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def _set_axis(axes: Axes, name: str, scale: Scale, ticks: int, *, is_whole: bool = False) -> None:
    """Sets the axis "x" or "y", before anything is drawn that could stretch it."""
    axis: Axis = getattr(axes, f"{name}axis")
    axes.set(**{f"{name}scale": "log" if scale.is_log else "linear", f"{name}lim": scale[:2]})
    if scale.is_log:
        axis.set_major_locator(ticker.LogLocator(numticks=ticks + 1))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        steps, fewest = [1, 2, 5, 10], 1 if is_whole else 3
        locator = ticker.MaxNLocator(ticks, steps=steps, integer=is_whole, min_n_ticks=fewest)
        axis.set_major_locator(locator)
        axes.ticklabel_format(axis=name, scilimits=(-3, 5))  # type: ignore[arg-type]


def _set_count_axis(axes: Axes, most: float) -> None:
    """Sets the y axis for counts up to `most`."""
    _set_axis(axes, "y", Scale(0, max(most, 1) * 1.08), 4, is_whole=True)
    axes.yaxis.set_major_formatter(ticker.EngFormatter(sep="", usetex=False, useMathText=False))


def _draw_running(axes: Axes, run: Run) -> None:
    """Draws how many samples run at each time."""
    times, counts = run.running()
    _set_axis(axes, "x", run.span.widened(0.015), 8, is_whole=run.ensemble.ends.dtype.kind in "iu")
    _set_count_axis(axes, counts.max(initial=0))
    axes.xaxis.set_inverted(run.is_backward)
    axes.fill_between(times, counts, step="post", color=_GRID, alpha=0.7, linewidth=0)
    marker = "o" if len(times) == 1 else ""
    axes.step(times, counts, where="post", color=INK, linewidth=1.2, marker=marker, gid="running")
    _write(axes.set_xlabel, run.ensemble.clock, 10, 40)
    _write(axes.set_ylabel, "running", 10, 40)


def _draw_quantiles(axes: Axes, run: Run, label: str, quantiles: Quantiles) -> None:
    """Draws a component's median and bands over time, and the paths of a few samples."""
    _write(axes.set_ylabel, label, 10, 18)
    times, levels = quantiles
    if not np.isfinite(levels).any():
        axes.set_yticks([])
        text = "no frame has a finite value of a running sample"
        font = fonts.style(text, 9)
        axes.text(0.5, 0.5, text, color=FAINT, ha="center", transform=axes.transAxes, **font)
        return
    # With few times, a line between them is a guess, and one alone would not show.
    median: dict[str, Any] = {"color": _MEDIAN, "linewidth": 1.6, "zorder": 3, "gid": "median"}
    median |= {"marker": "o" if len(times) <= 12 else "", "markersize": 3.5}
    kind = run.ensemble.paths[label].dtype.kind
    if kind == "b":
        _set_axis(axes, "y", Scale(0, 1).widened(0.05), 3)
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1, symbol="% true"))
        axes.plot(times, levels[0], **median)
        return

    paths = run.paths(label)
    bulk = covering(levels, is_log=spans_decades(levels))
    # Paths and their stops widen the panel, but one that blows up must not flatten the bands.
    shown = np.concatenate([levels.ravel(), *(path.values for path in paths)])
    reach = bulk.widened(0.1 if bulk.is_log else 0.5)
    if not bulk.is_point:
        shown = shown[(reach.low <= shown) & (shown <= reach.high)]
    shown = without_noise(shown, run.ensemble.paths[label].dtype)
    scale = covering(shown, is_log=bulk.is_log).widened(0.05)
    _set_axis(axes, "y", scale, 5, is_whole=kind in "iu")

    if len(run.order) == 1:
        # A lone sample is its own median, up to its stop.
        axes.plot(paths[0].times, _drawable(paths[0].values, scale), **median)
        return
    levels = _drawable(levels, scale)
    for (low, high), colour in ((levels[::4], _OUTER), (levels[1::2], _INNER)):
        width = 8 if len(times) == 1 else 0
        axes.fill_between(times, low, high, color=colour, linewidth=width, gid="band")
    axes.plot(times, levels[2], **median)
    for path in paths:
        stop = {"marker": "o", "markevery": [-1], "markersize": 3.5} if path.stops else {}
        style: dict[str, Any] = {"color": _PATH, "linewidth": 0.7, "alpha": 0.85, **stop}
        axes.plot(path.times, _drawable(path.values, scale), gid="path", **style)


def _drawable(values: Array, scale: Scale) -> Array:
    """Turns infinities into gaps, and clips far values so that pixel numbers do not overflow."""
    near = scale.widened(0.1 if scale.is_log else 1000)
    return np.where(np.isfinite(values), values.clip(near.low, near.high), np.nan)


def _draw_histogram(axes: Axes, run: Run, label: str) -> None:
    """Draws a component's final values, and says how many the panel leaves out."""
    finals = run.ensemble.finals[label]
    counts, edges, scale, not_finite, off_scale = histogram(finals, run.magnitude(label))
    is_whole = finals.dtype.kind in "iu"
    _write(axes.set_xlabel, f"final {label}", 9, 34)
    _set_count_axis(axes, counts.max())
    axes.grid(False, axis="x")
    if finals.dtype == np.bool_:
        _set_axis(axes, "x", Scale(-0.7, 1.7), 2)
        axes.set_xticks([0, 1], ["False", "True"])
    elif scale.is_point:
        _set_axis(axes, "x", scale.widened(0), 2)
        if counts.any():
            axes.set_xticks([scale.high], [format(scale.high, ".0f" if is_whole else ".7g")])
        else:
            axes.set_xticks([], [])
    else:
        bounds = Scale(edges[0], edges[-1], scale.is_log).widened(0.03)
        _set_axis(axes, "x", bounds, 4, is_whole=is_whole)
    # Few bars stand apart, and many make one outline.
    if len(counts) <= 16 and not scale.is_log:
        axes.bar(edges[:-1] + np.diff(edges) / 2, counts, 0.88 * np.diff(edges), color=_BARS)
    else:
        axes.stairs(counts, edges, fill=True, color=_BARS)
    omitted = {"not finite": not_finite, "off the scale": off_scale}
    if lacking := ", ".join(f"{count:,} {why}" for why, count in omitted.items() if count):
        _write(axes.set_title, lacking, 8, 60, color=FAINT, loc="right", pad=3)


def _draw_legend(axes: Axes, run: Run) -> None:
    entries = {
        "median of those running": Line2D([], [], color=_MEDIAN, linewidth=1.6),
        "25 to 75%": Patch(color=_INNER),
        "5 to 95%": Patch(color=_OUTER),
        "one sample": Line2D([], [], color=_PATH, linewidth=0.7),
    }
    if run.ensemble.stopped.any():
        entries["its stop"] = Line2D([], [], color=_PATH, linewidth=0, marker="o", markersize=3.5)
    axes.set_axis_off()
    legend = axes.legend(entries.values(), entries, loc="center left", frameon=False, fontsize=8)
    legend.set_in_layout(False)
    for text in legend.get_texts():
        text.set(color=INK, **fonts.style(text.get_text(), 8))
