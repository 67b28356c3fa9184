"""The outlines that a figure is drawn with, in points, with `y` growing downwards."""

from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from eagle_viz.layout.marks import Track

__all__ = ["BEND", "COLUMN", "ROW", "Path", "corners", "down", "joints", "rounded", "tip", "track"]

COLUMN, ROW = 6.0, 14.0
#: The radius of a line's corner.
BEND = 3.5
# A track breaks off this far before a line that it passes under.
_GAP = 2.5
_MOVE, _LINE, _CURVE = Path.MOVETO, Path.LINETO, Path.CURVE3


def rounded(
    x: float,
    y: float,
    width: float,
    height: float,
    r: float,
    gap: tuple[float, float] | None = None,
) -> Path:
    """A rectangle with corners of radius `r`, whose top may be open between two places."""
    right, bottom = x + width, y + height
    end, start = gap or (x + r, x + r)
    points = [
        (start, y),
        *((right - r, y), (right, y), (right, y + r)),
        *((right, bottom - r), (right, bottom), (right - r, bottom)),
        *((x + r, bottom), (x, bottom), (x, bottom - r)),
        *((x, y + r), (x, y), (x + r, y)),
        (end, y),
    ]
    return Path(points, [_MOVE, *[_LINE, _CURVE, _CURVE] * 4, _LINE])


def down(x: float, top: float, bottom: float) -> Path:
    return Path([(x, top), (x, bottom)], [_MOVE, _LINE])


def tip(x: float, y: float) -> Path:
    return Path([(x, y), (x - 2.8, y - 6.5), (x + 2.8, y - 6.5), (x, y)], closed=True)


def _turn(track: Track, column: int) -> int:
    """At an end of a track: -1 if it turns up, 1 if down, and 0 if it meets a line through."""
    return (column in track.below) - (column in track.above)


def corners(track: Track) -> list[tuple[int, int]]:
    """The cells in which a track bends into a drop."""
    return [(track.x + column, track.y) for column in (0, track.length) if _turn(track, column)]


def track(x: float, y: float, track: Track) -> Path:
    right = x + track.length * COLUMN
    bend = min(BEND, (right - x) / 2)
    points = [(x, y + _turn(track, 0) * BEND), (x, y), (x + bend, y)]
    codes = [_MOVE, _CURVE, _CURVE]
    for column in track.crossings:
        points += [(x + column * COLUMN - _GAP, y), (x + column * COLUMN + _GAP, y)]
        codes += [_LINE, _MOVE]
    points += [(right - bend, y), (right, y), (right, y + _turn(track, track.length) * BEND)]
    return Path(points, [*codes, _LINE, _CURVE, _CURVE])


def joints(x: float, y: float, track: Track) -> list[Path]:
    """A dot wherever three or four lines meet."""
    bends = {column - track.x for column, _ in corners(track)}
    return [
        Path.unit_circle().transformed(Affine2D().scale(2).translate(x + column * COLUMN, y))
        for column in sorted({*track.above, *track.below} - bends)
    ]
