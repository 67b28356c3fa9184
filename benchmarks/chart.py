"""Draws how many times faster than each peer we are."""

from matplotlib.figure import Figure

_NAMES = {"numba": "Numba", "drjit": "Dr.Jit", "scipy": "SciPy", "jax": "JAX", "diffrax": "diffrax"}
_NAMES |= {"eagle": "eagle, in another way", "numbalsoda": "LSODA", "heyoka": "heyoka"}


def draw(report, path):
    rows = report["rows"]
    figure = Figure(figsize=(8, 1.6 + 0.36 * len(rows)), layout="constrained")
    axes, bars = figure.subplots(), {}
    for place, row in enumerate(rows):
        height = 0.8 / len(row["ratios"])
        for i, (tool, ratio) in enumerate(row["ratios"].items()):
            peer, _, way = tool.partition(" ") if tool.split()[0] in _NAMES else ("eagle", "", tool)
            color, y = f"C{[*_NAMES].index(peer)}", place + (i + 0.5) * height - 0.4
            bar = bars[_NAMES[peer]] = axes.barh(y, ratio - 1, height, left=1, color=color)
            axes.bar_label(bar, [f"{ratio:.3g} {way}"], padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.use_sticky_edges = False
    axes.margins(0.1, 0.01)
    axes.set_yticks(range(len(rows)), [f"{row['row']}, n = {row['samples']:,}" for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel("the peer's time over ours")
    axes.set_title("{processor}, {threads} threads".format(**report["machine"]))
    figure.legend(bars.values(), bars.keys(), loc="outside lower center", ncols=len(bars))
    figure.savefig(path, dpi=120)
