"""The outlines that a figure is drawn with, in points, with `y` growing downwards."""

from matplotlib.path import Path

from eagle_viz.layout.marks import Track

#: The size of a cell of the layout's grid.
COLUMN, ROW = 6.0, 14.0
#: The radius of a line's corner.
BEND = 3.5
# A track breaks off this far before a line that it passes under.
_GAP = 2.5
_MOVE, _LINE, _CURVE = Path.MOVETO, Path.LINETO, Path.CURVE3


def rounded(
    x: float, y: float, size: tuple[float, float], r: float, gap: tuple[float, float] | None = None
) -> Path:
    """Makes a rectangle with corners of radius `r`. Its top is open between the ends of `gap`."""
    right, bottom = x + size[0], y + size[1]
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


def vertical(x: float, top: float, bottom: float) -> Path:
    return Path([(x, top), (x, bottom)], [_MOVE, _LINE])


def arrowhead(x: float, y: float) -> Path:
    return Path([(x, y), (x - 2.8, y - 6.5), (x + 2.8, y - 6.5), (x, y)], closed=True)


def _bend(track: Track, column: int) -> int:
    """Tells how a track ends at a column: -1 up, 1 down, and 0 at a line that goes through."""
    return (column in track.below) - (column in track.above)


def corners(track: Track) -> list[tuple[int, int]]:
    """Lists the cells in which a track bends into a drop."""
    return [(track.x + column, track.y) for column in (0, track.length) if _bend(track, column)]


def track(x: float, y: float, track: Track) -> Path:
    """Makes a track's line, with round corners and a break at each crossing."""
    right = x + track.length * COLUMN
    bend = min(BEND, (right - x) / 2)
    points = [(x, y + _bend(track, 0) * BEND), (x, y), (x + bend, y)]
    codes = [_MOVE, _CURVE, _CURVE]
    for column in track.crossings:
        points += [(x + column * COLUMN - _GAP, y), (x + column * COLUMN + _GAP, y)]
        codes += [_LINE, _MOVE]
    points += [(right - bend, y), (right, y), (right, y + _bend(track, track.length) * BEND)]
    return Path(points, [*codes, _LINE, _CURVE, _CURVE])


def joints(x: float, y: float, track: Track) -> list[Path]:
    """Makes a dot wherever three or four lines meet."""
    bends = {column - track.x for column, _ in corners(track)}
    columns = sorted({*track.above, *track.below} - bends)
    return [Path.circle((x + column * COLUMN, y), 2) for column in columns]
