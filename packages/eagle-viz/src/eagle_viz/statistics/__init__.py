"""Draws a run of many samples: `summaries` has the numbers, `scales` the axes, `figure` the ink."""

from eagle_viz.ensemble.figure import draw

__all__ = ["draw"]
