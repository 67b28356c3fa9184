"""Draws a diagram with box-drawing characters, or in ASCII where standard output lacks them."""

import sys
from dataclasses import dataclass

from eagle.drawing import Diagram
from eagle_viz import wording
from eagle_viz.layout.marks import BoxShape, Drop, FrameShape, Label, Layout, SizedText, Track
from eagle_viz.layout.stacking import lay_out

# A label names each plane up to the first width, and repeats them only up to the second.
_LONGEST_LABEL, _SHORT_LABEL = 32, 10
# The joint at a track's left end, inside it, and at its right end, by whether a line meets it there
# from above and from below.
_JOINTS = {(True, False): "└┴┘", (False, True): "┌┬┐", (True, True): "├┼┤"}
# Later marks cover earlier ones: lines cover frames, joints cover lines, and words cover all.
_ORDER = FrameShape, Drop, Track, BoxShape, Label
_ASCII_STROKES = str.maketrans("─│╌╎╭╮╰╯┌┐└┘┬┴├┤┼", "-|.:..''+++++++++")


@dataclass
class _Typesetter:
    """Measures words in a terminal's columns, and may keep them to ASCII."""

    ascii: bool
    title_on_line: bool = True

    def name(self, text: str) -> SizedText:
        text = wording.escaped(text, str.isascii) if self.ascii else wording.escaped(text)
        return SizedText(text, wording.columns(text))

    def title(self, text: str) -> SizedText:
        return self.name(text.replace("≤", "<=").replace("·", "|") if self.ascii else text)

    def label(self, planes: list[str]) -> SizedText:
        whole, once = self.name(",".join(planes)), self.name(wording.plane_list(planes))
        room = max(_SHORT_LABEL, min(once.width, _LONGEST_LABEL))
        if whole.width <= room:
            return whole
        # Repeats go last, so that they are the first to be cut.
        repeats = [plane for i, plane in enumerate(planes) if planes.index(plane) < i]
        text = self.name(",".join([wording.plane_list(planes), *repeats])).text
        return self.name(wording.shorten(text, room, "..." if self.ascii else "…"))


def draw(diagram: Diagram) -> str:
    """Gives the picture as lines of text that standard output can encode."""
    picture = _picture(diagram, _Typesetter(ascii=False))
    try:
        picture.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except (UnicodeError, LookupError):
        return _picture(diagram, _Typesetter(ascii=True)).translate(_ASCII_STROKES)
    return picture


def _picture(diagram: Diagram, typesetter: _Typesetter) -> str:
    """Writes the header, and each row with its stage in the left margin."""
    layout = lay_out(diagram, typesetter)
    digits = len(str(layout.bands[-1].stage)) if layout.bands else 0
    gutter = {
        band.head: typesetter.name(
            f"  stage {band.stage:<{digits}} {wording.schedule(diagram, band.stage)}".rstrip()
        )
        for band in layout.bands
    }
    indent = max((words.width for words in gutter.values()), default=0) + 1
    lines = [f"eagle.Graph  {typesetter.title(wording.summary(diagram)).text}", ""]
    for y, row in enumerate(_rows(layout)):
        text, width = gutter.get(y, ("", 0))
        lines.append(f"{text}{' ' * (indent - width)}{''.join(row)}".rstrip(" "))
    return "\n".join(lines).rstrip("\n")


def _rows(layout: Layout) -> list[list[str]]:
    """Draws the marks in rows of cells. Words stand in their first cell, and empty the others."""
    rows = [[" "] * layout.width for _ in range(layout.height)]

    def stroke(x: int, y: int, glyphs: str) -> None:
        rows[y][x : x + len(glyphs)] = glyphs

    def write(x: int, y: int, words: SizedText) -> None:
        if words.width:
            rows[y][x : x + words.width] = [words.text, *[""] * (words.width - 1)]

    def outline(x: int, y: int, width: int, height: int, glyphs: str) -> None:
        across, down = glyphs[0] * (width - 2), glyphs[1]
        stroke(x, y, glyphs[2] + across + glyphs[3])
        stroke(x, y + height - 1, glyphs[4] + across + glyphs[5])
        for row in rows[y + 1 : y + height - 1]:
            row[x] = row[x + width - 1] = down

    for mark in sorted(layout.marks, key=lambda mark: _ORDER.index(type(mark))):
        match mark:
            case FrameShape(x, y, width, height):
                outline(x, y, width, height, "─│╭╮╰╯")
            case Drop(x, y, length):
                for row in rows[y : y + length + 1]:
                    row[x] = "│"
            case Track(x, y):
                stroke(x, y, _track(mark))
            case BoxShape(x, y, width, name, opaque):
                outline(x, y, width, 3, ("╌╎" if opaque else "─│") + "┌┐└┘")
                write(x + (width - name.width) // 2, y + 1, name)
            case Label(x, y, words):
                stroke(x, y - 1, "┬")
                write(x, y, words)
    for mark in layout.marks:
        match mark:
            case Drop(x, y, length, tip=True):
                stroke(x, y + length, "┴")
            case FrameShape(x, y, _, _, title, indent):
                write(x + indent - 1, y, SizedText(f" {title.text} ", title.width + 2))
    return rows


def _track(track: Track) -> str:
    """Gives the glyphs of a horizontal line, with its joints and crossings."""
    glyphs = ["─"] * (track.length + 1)
    for x in track.crossings:
        glyphs[x] = "│"
    above, below = set(track.above), set(track.below)
    for x in above | below:
        place = 0 if x == 0 else 2 if x == track.length else 1
        glyphs[x] = _JOINTS[x in above, x in below][place]
    return "".join(glyphs)
