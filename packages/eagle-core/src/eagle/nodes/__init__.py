"""Ready-made nodes. Each runs in a graph, or alone by `.launch()`, and takes `.limit(cell)`.

They are small kernels, so every backend has them and gives the same bits.
"""

from eagle.nodes.resampling import resample
from eagle.nodes.sums import compact, reduce, scan
from eagle.nodes.transfers import copy, fill

__all__ = ["compact", "copy", "fill", "reduce", "resample", "scan"]
