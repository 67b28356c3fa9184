"""Draws each solver's time against its error."""

from matplotlib.figure import Figure

from benchmarks.measure import OURS

_TITLES = {"pollution": "Stiff: POLLU, 20 states", "ellipses": "Not stiff: ten Kepler orbits"}
_COLORS = {OURS: "C0", "SciPy": "C1", "LSODA": "C2", "diffrax": "C4", "heyoka": "C3"}
_MARKERS = "osD^vP*X"


def draw(report, path):
    panels = report["curves"]
    figure = Figure(figsize=(5.5 * len(panels), 5.2), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (name, curves) in zip(row, panels.items(), strict=True):
        # Ours come first and share a colour, so each has a marker of its own.
        for place, (label, points) in enumerate(curves.items()):
            tool = label.split()[0]
            marker, line = (_MARKERS[place % len(_MARKERS)], "-") if tool == OURS else (".", "--")
            errors, times = ([point[key] for point in points] for key in ("error", "microseconds"))
            axes.loglog(errors, times, marker + line, color=_COLORS[tool], label=label, ms=5)
        axes.invert_xaxis()
        axes.grid(alpha=0.3)
        axes.set(title=_TITLES[name], xlabel="largest error", ylabel="microseconds a sample")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, fontsize=8)
    figure.suptitle("{processor}, one thread".format(**report["machine"]))
    figure.savefig(path, dpi=120)
