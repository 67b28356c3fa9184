"""Draws a diagram with box-drawing characters, or in ASCII where standard output lacks them."""

import sys
from collections import defaultdict
from dataclasses import dataclass

from eagle.drawing import Diagram
from eagle_viz import wording
from eagle_viz.layout.marks import Border, Drop, Label, Layout, Tile, Track, Words
from eagle_viz.layout.stacking import lay_out

# A label names each plane up to the first width, and repeats them only up to the second.
_LONGEST_LABEL, _SHORT_LABEL = 32, 10
# By whether a line meets the track from above, from below, from the left and from the right.
_JOINTS = {
    (True, False, False, True): "└",
    (True, False, True, False): "┘",
    (True, False, True, True): "┴",
    (False, True, False, True): "┌",
    (False, True, True, False): "┐",
    (False, True, True, True): "┬",
    (True, True, False, True): "├",
    (True, True, True, False): "┤",
    (True, True, True, True): "┼",
}
_ASCII_STROKES = str.maketrans("─│╌╎╭╮╰╯┌┐└┘┬┴├┤┼", "-|.:..''+++++++++")


@dataclass(frozen=True)
class _Lettering:
    ascii: bool
    title_on_line: bool = True

    def name(self, text: str) -> Words:
        text = wording.visible(text, str.isascii) if self.ascii else wording.visible(text)
        return Words(text, wording.columns(text))

    def title(self, text: str) -> Words:
        return self.name(text.replace("≤", "<=").replace("·", "|") if self.ascii else text)

    def label(self, planes: list[str]) -> Words:
        whole, once = self.name(",".join(planes)), self.name(wording.each_once(planes))
        room = max(_SHORT_LABEL, min(once.width, _LONGEST_LABEL))
        if whole.width <= room:
            return whole
        # Repeats go last, so that they are the first to be cut.
        repeats = [plane for i, plane in enumerate(planes) if planes.index(plane) < i]
        text = self.name(",".join([wording.each_once(planes), *repeats])).text
        return self.name(wording.shorten(text, room, "..." if self.ascii else "…"))


def draw(diagram: Diagram) -> str:
    picture = _picture(diagram, _Lettering(ascii=False))
    try:
        picture.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except (UnicodeError, LookupError):
        return _picture(diagram, _Lettering(ascii=True)).translate(_ASCII_STROKES)
    return picture


def _picture(diagram: Diagram, lettering: _Lettering) -> str:
    layout = lay_out(diagram, lettering)
    digits = len(str(layout.bands[-1].stage)) if layout.bands else 0
    gutter = {
        band.head: lettering.name(
            f"  stage {band.stage:<{digits}} {wording.schedule(diagram, band.stage)}".rstrip()
        )
        for band in layout.bands
    }
    indent = max((words.width for words in gutter.values()), default=0) + 1
    lines = [f"eagle.Graph  {lettering.title(wording.summary(diagram)).text}", ""]
    for y, row in enumerate(_rows(layout)):
        text, width = gutter.get(y, ("", 0))
        lines.append(f"{text}{' ' * (indent - width)}{''.join(row)}".rstrip(" "))
    return "\n".join(lines).rstrip("\n")


def _rows(layout: Layout) -> list[list[str]]:
    """The cells of each row. Words stand whole in their first cell, and leave the others empty."""
    rows = [[" "] * layout.width for _ in range(layout.height)]

    def stroke(x: int, y: int, glyphs: str) -> None:
        rows[y][x : x + len(glyphs)] = glyphs

    def write(x: int, y: int, words: Words) -> None:
        if words.width:
            rows[y][x : x + words.width] = [words.text, *[""] * (words.width - 1)]

    def outline(x: int, y: int, width: int, height: int, glyphs: str) -> None:
        across, down = glyphs[0] * (width - 2), glyphs[1]
        stroke(x, y, glyphs[2] + across + glyphs[3])
        stroke(x, y + height - 1, glyphs[4] + across + glyphs[5])
        for row in rows[y + 1 : y + height - 1]:
            row[x] = row[x + width - 1] = down

    # Later marks cover earlier ones: lines cover borders, joints cover lines, words cover all.
    passes = defaultdict(list)
    for mark in layout.marks:
        passes[{Border: 0, Drop: 1, Track: 2, Tile: 3, Label: 4}[type(mark)]].append(mark)
    for mark in (mark for order in sorted(passes) for mark in passes[order]):
        match mark:
            case Border(x, y, width, height):
                outline(x, y, width, height, "─│╭╮╰╯")
            case Drop(x, y, length):
                for row in rows[y : y + length + 1]:
                    row[x] = "│"
            case Track(x, y):
                stroke(x, y, _track(mark))
            case Tile(x, y, width, name, opaque):
                outline(x, y, width, 3, ("╌╎" if opaque else "─│") + "┌┐└┘")
                write(x + (width - name.width) // 2, y + 1, name)
            case Label(x, y, words):
                stroke(x, y - 1, "┬")
                write(x, y, words)
    for mark in layout.marks:
        match mark:
            case Drop(x, y, length, tip=True):
                stroke(x, y + length, "┴")
            case Border(x, y, _, _, title, indent):
                write(x + indent - 1, y, Words(f" {title.text} ", title.width + 2))
    return rows


def _track(track: Track) -> str:
    glyphs = ["─"] * (track.length + 1)
    for x in track.crossings:
        glyphs[x] = "│"
    above, below = set(track.above), set(track.below)
    for x in above | below:
        glyphs[x] = _JOINTS[x in above, x in below, x > 0, x < track.length]
    return "".join(glyphs)
