"""Draws one point for each sample, as a map of their density."""

import math

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from eagle.drawing import Scatter
from eagle_viz.figures import fonts
from eagle_viz.figures.picture import Picture


def draw(scatter: Scatter) -> Picture:
    """Gives a figure of the points per cell. Its title counts those that are not finite."""
    x, y = np.ravel(scatter.x), np.ravel(scatter.y)
    finite = np.isfinite(x) & np.isfinite(y)
    # Few samples get large cells, so that each is still seen.
    rows = min(max(math.isqrt(int(finite.sum())) // 3, 24), 160)
    counts, xs, ys = np.histogram2d(x[finite], y[finite], bins=(rows * 3 // 2, rows))

    figure = Picture((8, 5), dpi=120, layout="constrained")
    axes = figure.add_subplot()
    # A logarithmic scale shows the lone samples far out as well as the crowd.
    norm = LogNorm(1, max(counts.max(), 2))
    cells = np.ma.masked_equal(counts.T, 0)
    mesh = axes.pcolormesh(xs, ys, cells, norm=norm, cmap="viridis", rasterized=True)
    bar = figure.colorbar(mesh, ax=axes, label="samples per cell")
    bar.ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    bar.ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    axes.use_sticky_edges = False
    axes.margins(0.03)
    axes.grid(color="#e3e7ec", linewidth=0.6)
    axes.set_axisbelow(True)

    missing = int((~finite).sum())
    title = scatter.title + (f" ({missing:,} not finite, and not shown)" if missing else "")
    for put, text, size in (
        (axes.set_title, title, 12),
        (axes.set_xlabel, scatter.x_label, 10),
        (axes.set_ylabel, scatter.y_label, 10),
    ):
        put(fonts.escaped(text), **fonts.style(fonts.escaped(text), size))
    return figure
