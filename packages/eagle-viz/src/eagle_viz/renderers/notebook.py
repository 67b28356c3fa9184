"""Gives a notebook a diagram: a picture where matplotlib is installed, else preformatted text."""

import base64
import html
import io

from eagle.drawing import Diagram
from eagle_viz import matplotlib_problem, text

# A larger figure takes many seconds to draw, and is illegible once shrunk to a cell's width.
_MOST_BOXES = 300


def draw(diagram: Diagram) -> dict[str, str]:
    picture = text.draw(diagram)
    if len(diagram.boxes) > _MOST_BOXES or matplotlib_problem():
        # At a notebook's usual line height, the strokes of one row would not meet the next's.
        page = f'<pre style="line-height: 1.15; white-space: pre">{html.escape(picture)}</pre>'
        return {"text/plain": picture, "text/html": page}

    from eagle_viz import plot

    png = io.BytesIO()
    plot.draw(diagram).savefig(png, format="png", dpi="figure")
    return {"text/plain": picture, "image/png": base64.b64encode(png.getvalue()).decode()}
