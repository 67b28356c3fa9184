"""Gives a notebook a diagram: a picture where matplotlib is installed, else preformatted text."""

import base64
import contextlib
import html

from eagle.drawing import Diagram
from eagle_viz.renderers import text

# A larger figure takes many seconds to draw, and is illegible once shrunk to a cell's width.
_MOST_BOXES = 300


def draw(diagram: Diagram) -> dict[str, str]:
    """Gives a MIME bundle, from which the notebook takes the richest kind that it can show."""
    picture = text.draw(diagram)
    if len(diagram.boxes) <= _MOST_BOXES:
        with contextlib.suppress(ImportError):  # matplotlib is an extra
            from eagle_viz.renderers import plot

            png = plot.draw(diagram)._repr_png_()
            return {"text/plain": picture, "image/png": base64.b64encode(png).decode()}
    # At a notebook's usual line height, the strokes of one row would not meet the next's.
    page = f'<pre style="line-height: 1.15; white-space: pre">{html.escape(picture)}</pre>'
    return {"text/plain": picture, "text/html": page}
