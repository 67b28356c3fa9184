"""Draws a diagram as a matplotlib figure."""

import bisect
import itertools
import math
from collections import defaultdict

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from eagle.drawing import Diagram
from eagle_viz import wording
from eagle_viz.figures import fonts, shapes
from eagle_viz.figures.picture import FAINT, INK, Picture
from eagle_viz.figures.shapes import COLUMN, ROW
from eagle_viz.layout import marks
from eagle_viz.layout.stacking import lay_out

# Lengths are in points, at a scale of one.
_NAME_SIZE, _SMALL_SIZE = 10.0, 8.0
_MARGIN, _HEADER = 12.0, 30.0
_LABEL_OFFSET = 4.0
# Hinting makes text a little wider at some resolutions than its outlines are.
_HINTING = 1.06
_LONGEST_NAME, _LONGEST_LABEL = 80, 40
# A taller picture continues in further strips, and one too large even so is scaled down.
_TALLEST = 60 * 72
_LONGEST_SIDE, _LARGEST_AREA = 150 * 72, 2500 * 72**2
_LEGIBLE_SCALE = 0.3

_LINE, _FRAME = "#4a586b", "#b4690e"
# From the bottom up: face, edge, line width and dashes.
_PENS: dict[str, tuple[str, str, float, tuple[float, float] | None]] = {
    "stages": ("#f6f7f9", "none", 0, None),
    "groups": ("#e6f2ec", "none", 0, None),
    "frame fills": ("#fefaf2", "none", 0, None),
    "frames": ("none", _FRAME, 1.0, None),
    "lines": ("none", _LINE, 1.1, None),
    "kernels": ("#dce9f9", "#2b62a3", 1.2, None),
    "opaques": ("white", _LINE, 1.2, (3.5, 2.0)),
    "joints": (_LINE, "none", 0, None),
    "tips": (_LINE, "none", 0, None),
}


class _Typesetter:
    """Measures words by their font, in columns of the layout's grid."""

    title_on_line = False

    def name(self, text: str) -> marks.SizedText:
        return _measured(text, _NAME_SIZE, _LONGEST_NAME, 0)

    def title(self, text: str) -> marks.SizedText:
        return _measured(text, _SMALL_SIZE, _LONGEST_NAME, 0)

    def label(self, planes: list[str]) -> marks.SizedText:
        return _measured(wording.plane_list(planes), _SMALL_SIZE, _LONGEST_LABEL, _LABEL_OFFSET)


def _measured(text: str, size: float, longest: int, offset: float) -> marks.SizedText:
    """Escapes text, cuts it to `longest` characters, and measures it with `offset` points more."""
    text = wording.shorten(fonts.escaped(text), longest, "…")
    return marks.SizedText(text, math.ceil((fonts.width(text, size) * _HINTING + offset) / COLUMN))


def draw(diagram: Diagram) -> Picture:
    """Gives the figure. A tall graph is cut into strips, and a large one is scaled down."""
    layout = lay_out(diagram, _Typesetter())
    groups = set(diagram.groups)
    notes = [_margin_notes(diagram, band.stage, band.stage in groups) for band in layout.bands]
    texts = set(itertools.chain(*notes))
    gutter = max((fonts.width(text, _SMALL_SIZE) for text in texts), default=0) * _HINTING + 28
    pitch = gutter + layout.width * COLUMN + 2 * _MARGIN
    cuts = _strip_starts(layout, pitch)
    width = pitch * (len(cuts) - 1)
    height = (max(b - a for a, b in itertools.pairwise(cuts)) + 1) * ROW
    scale = min(1, _LONGEST_SIDE / max(width, height), math.sqrt(_LARGEST_AREA / width / height))

    header = f"eagle.Graph   {fonts.escaped(wording.summary(diagram))}"
    if len(cuts) > 2:
        header += " · each strip continues at the top of the next"
    if scale < _LEGIBLE_SCALE:
        header += " · too large to letter: show() and to_dot() have the names"
    across = max(width * scale, fonts.width(header, _SMALL_SIZE) * _HINTING + _MARGIN) + _MARGIN
    down = height * scale + _HEADER + _MARGIN / 2
    figure = Picture((across / 72, down / 72), dpi=100, facecolor="white")
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set_xlim(-_MARGIN / scale, (across - _MARGIN) / scale)
    axes.set_ylim((down - _HEADER) / scale, -_HEADER / scale)
    style = fonts.style(header, _SMALL_SIZE)
    axes.text(0, -_HEADER / 2 / scale, header, color=FAINT, ha="left", va="center", **style)

    # A picture narrower than the header stands in the middle of the room that is left.
    spare = ((across - _MARGIN) / scale - width) / (len(cuts) - 1)
    canvas = _Canvas(axes, scale, cuts, pitch + spare, gutter + spare / 2)
    for band, note in zip(layout.bands, notes, strict=True):
        canvas.band(band, band.stage in groups, *note)
    tracks = [mark for mark in layout.marks if isinstance(mark, marks.Track)]
    corners = {corner for track in tracks for corner in shapes.corners(track)}
    for mark in layout.marks:
        canvas.mark(mark, corners)
    canvas.finish()
    return figure


def _margin_notes(diagram: Diagram, stage: int, is_group: bool) -> tuple[str, str]:
    """Gives the two lines that stand beside a stage: its number, and how it runs."""
    name = f"stage {stage} · group" if is_group else f"stage {stage}"
    return name, fonts.escaped(wording.schedule(diagram, stage))


def _strip_starts(layout: marks.Layout, pitch: float) -> list[int]:
    """Gives the first row of each strip, and the row after the last. Strips begin with a stage."""
    cuts = [0]
    if layout.height * ROW > _TALLEST:
        rows = max(math.sqrt(layout.height * ROW * pitch), _TALLEST / 3) / ROW
        for band in layout.bands:
            if band.top - cuts[-1] >= rows:
                cuts.append(band.top)
    return [*cuts, layout.height]


class _Canvas:
    """Draws a layout's marks on axes, in strips that stand side by side.

    It collects the shapes by pen, since one artist for each would be slow to draw. `cuts` are the
    strips' first rows, `pitch` is their distance, and `gutter` is the margin on the left of each.
    """

    def __init__(self, axes: Axes, scale: float, cuts: list[int], pitch: float, gutter: float):
        self.axes, self.scale, self.cuts = axes, scale, cuts
        self.pitch, self.gutter = pitch, gutter
        self.paths: dict[str, list[Path]] = defaultdict(list)

    def strip(self, row: int) -> int:
        return bisect.bisect(self.cuts, row) - 1

    def at(self, column: int, row: int) -> tuple[float, float]:
        """Gives the point at which a cell of the grid lies."""
        strip = self.strip(row)
        x = strip * self.pitch + self.gutter + column * COLUMN
        return x, (row - self.cuts[strip] + 0.75) * ROW

    def write(self, x: float, y: float, text: str, size: float, colour: str, align: str) -> None:
        """Writes text with the middle of its small letters' row at `y`."""
        if text and self.scale >= _LEGIBLE_SCALE:
            style = fonts.style(text, size * self.scale)
            self.axes.text(x, y + 0.33 * size, text, color=colour, ha=align, va="baseline", **style)

    def band(self, band: marks.Band, group: bool, stage: str, schedule: str) -> None:
        """Shades a stage's rows, and writes its notes in the margin."""
        x, y = self.at(0, band.top)
        x -= self.gutter
        height = (band.bottom - band.top) * ROW + 16
        shape = shapes.rounded(x, y - 8, (self.pitch - _MARGIN, height), 5)
        self.paths["groups" if group else "stages"].append(shape)
        y += (band.head - band.top + 1) * ROW
        self.write(x + 8, y - (5.5 if schedule else 0), stage, _SMALL_SIZE, INK, "left")
        self.write(x + 8, y + 5.5, schedule, _SMALL_SIZE, FAINT, "left")

    def mark(self, mark: marks.Mark, corners: set[tuple[int, int]]) -> None:
        """Draws a mark. `corners` are the cells in which a track bends into a drop."""
        x, y = self.at(mark.x, mark.y)
        match mark:
            case marks.BoxShape(_, _, width, name, opaque):
                across = (width - 1) * COLUMN
                shape = shapes.rounded(x, y, (across, 2 * ROW), 3)
                self.paths["opaques" if opaque else "kernels"].append(shape)
                self.write(x + across / 2, y + ROW, name.text, _NAME_SIZE, INK, "center")
            case marks.FrameShape(_, _, width, height, title, indent):
                size = (width - 1) * COLUMN, (height - 1) * ROW
                gap = x + (indent - 1) * COLUMN, x + (indent + title.width) * COLUMN
                self.paths["frame fills"].append(shapes.rounded(x, y, size, 7))
                self.paths["frames"].append(shapes.rounded(x, y, size, 7, gap))
                self.write(sum(gap) / 2, y, title.text, _SMALL_SIZE, _FRAME, "center")
            case marks.Label(_, _, words):
                self.write(x + _LABEL_OFFSET, y - 3, words.text, _SMALL_SIZE, _LINE, "left")
            case marks.Track():
                self.paths["lines"].append(shapes.track(x, y, mark))
                self.paths["joints"] += shapes.joints(x, y, mark)
            case marks.Drop():
                self.drop(mark, corners)

    def drop(self, drop: marks.Drop, corners: set[tuple[int, int]]) -> None:
        """Draws a vertical line, in a piece for each strip that it runs through."""
        end = drop.y + drop.length
        x, y = self.at(drop.x, drop.y)
        if (drop.x, drop.y) in corners:
            y += shapes.BEND
        for cut in self.cuts[self.strip(drop.y) + 1 : self.strip(end) + 1]:
            self.paths["lines"].append(shapes.vertical(x, y, self.at(drop.x, cut - 1)[1] + ROW))
            x, y = self.at(drop.x, cut)
            y -= ROW
        bottom = self.at(drop.x, end)[1]
        if drop.tip:
            self.paths["tips"].append(shapes.arrowhead(x, bottom))
        if drop.tip or (drop.x, end) in corners:
            bottom -= shapes.BEND
        self.paths["lines"].append(shapes.vertical(x, y, bottom))

    def finish(self) -> None:
        """Adds the collected shapes to the axes."""
        for order, (pen, (face, edge, width, dashes)) in enumerate(_PENS.items()):
            collection = PathCollection(
                self.paths[pen],
                facecolors=face,
                edgecolors=edge,
                linewidths=width * self.scale,
                linestyles=[(0, dashes)] if dashes else "solid",
                capstyle="butt" if dashes else "round",
                zorder=order / len(_PENS),
                gid=pen,
            )
            # Snapped to pixels, straight lines would miss the curves that continue them.
            collection.set_snap(False)
            self.axes.add_collection(collection, autolim=False)
