"""Pictures of random diagrams, read back as a reader would, give the diagram and nothing else."""

import contextlib
import io
import itertools
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.transforms import Bbox

from eagle.plugins import render

PLANES = ["x", "v", "force"]
SEEDS = st.integers(0, 2**32)


def random_parts(seed, stages):
    """Boxes, arrows and frames. Some arrows join siblings, as they may before a build."""
    rng = random.Random(seed)
    boxes, frames = [], []

    def sequence(stage, branch, around):
        for _ in range(rng.choice([1, 1, 1, 2, 3])):
            if len(around) < 3 and rng.random() < 0.25:
                frames.append(f"F{len(frames)}" + "G" * rng.choice([0, 3, 12]))
                sequence(stage, branch, (*around, len(frames) - 1))
            else:
                name = f"B{len(boxes)}" + "W" * rng.choice([0, 0, 1, 9])
                boxes.append((name, stage, branch, rng.random() < 0.3, around))

    for stage in range(rng.randint(1, stages)):
        for branch in range(rng.choice([1, 1, 2, 3, 5])):
            sequence(stage, branch, ())
    density, siblings = rng.choice([1, 3, 8]) / len(boxes), rng.random() < 0.2
    arrows = [
        (i, j, plane)
        for (i, a), (j, b) in itertools.combinations(enumerate(boxes), 2)
        if (siblings or a[1] != b[1] or a[2] == b[2]) and rng.random() < density
        for plane in rng.sample(PLANES, rng.choice([1, 1, 1, 2]))
    ]
    return boxes, arrows, frames


def links(diagram):
    planes = {}
    for arrow in diagram.arrows:
        planes.setdefault((arrow.src, arrow.dst), []).append(arrow.plane)
    return sorted((*pair, ",".join(names)) for pair, names in planes.items())


def check_text(diagram):
    with contextlib.redirect_stdout(io.StringIO()):
        picture = render("text", diagram)
    width = max(map(len, picture.split("\n")))
    rows = [row.ljust(width + 1) for row in [*picture.split("\n")[2:], ""]]

    boxes, tips, titles = {}, {}, set()
    for y, row in enumerate(rows):
        for found in re.finditer(r"([│╎]) +(B(\d+)W*) +\1", row):
            i, (left, right) = int(found[3]), found.span()
            across = "╌" if diagram.boxes[i].opaque else "─"
            assert found[2] == diagram.boxes[i].name
            assert re.fullmatch(f"┌[{across}┴]+┐", rows[y - 1][left:right]), picture
            assert re.fullmatch(f"└[{across}┬]+┘", rows[y + 1][left:right]), picture
            boxes[i] = left, right, y
            tips |= {(x, y - 1): i for x in range(left, right) if rows[y - 1][x] == "┴"}
    assert len(boxes) == len(diagram.boxes)

    frames = set()
    for top, row in enumerate(rows):
        for found in re.finditer(r"╭[─│]+( (F(\d+)G*) )[─│]+╮", row):
            frame, left, right = int(found[3]), found.start(), found.end() - 1
            bottom = next(y for y in range(top + 1, len(rows)) if rows[y][left] != "│")
            assert found[2] == diagram.frames[frame].label
            assert re.fullmatch("╰[─│]+╯", rows[bottom][left : right + 1]), picture
            assert {row[right] for row in rows[top + 1 : bottom]} == {"│"}, picture
            inside = {i for i, (x, _, y) in boxes.items() if left < x < right and top < y < bottom}
            assert inside == {i for i, box in enumerate(diagram.boxes) if frame in box.frames}
            titles |= {(x, top) for x in range(*found.span(1))}
            frames.add(frame)
    assert len(frames) == len(diagram.frames)

    def follow(x, y):
        """The tips that a line reaches as it comes down into this cell."""
        while rows[y][x] == "│" or (x, y) in titles:
            y += 1
        if (x, y) in tips:
            return [(x, y)]
        assert rows[y][x] in "└┘┴├┤┼", picture
        left = right = x
        while rows[y][left] not in "└┌├":
            left -= 1
        while rows[y][right] not in "┘┐┤":
            right += 1
        assert re.fullmatch(".[─│┬┴┼]*.", rows[y][left : right + 1]), picture
        downs = [x for x in range(left, right + 1) if rows[y][x] in "┌┐┬├┤┼"]
        assert downs, picture
        return [tip for x in downs for tip in follow(x, y + 1)]

    traced = [
        (i, tip, re.match("[a-z,]*", rows[y + 2][x:])[0])
        for i, (left, right, y) in boxes.items()
        for x in range(left, right)
        if rows[y + 1][x] == "┬"
        for tip in follow(x, y + 3)
    ]
    assert sorted((i, tips[tip], label) for i, tip, label in traced) == links(diagram), picture
    assert {tip for _, tip, _ in traced} == set(tips)

    heads = [y for y, row in enumerate(rows) if row.startswith("  stage ")]
    for i, box in enumerate(diagram.boxes):
        assert sum(head < boxes[i][2] for head in heads) == box.stage + 1, picture


@settings(max_examples=300, deadline=None)
@given(SEEDS)
def test_the_text_traces_back_to_the_diagram(diagram, seed):
    check_text(diagram(*random_parts(seed, stages=6)))


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))))
def test_lines_that_swap_columns(diagram, order):
    boxes = [(f"B{i}", i // 4, i % 4, False) for i in range(8)]
    check_text(diagram(boxes, [(i, 4 + j, "x") for i, j in enumerate(order)]))


def test_every_edge_between_thirty_nodes(diagram):
    arrows = [(i, j, PLANES[(i + j) % 3]) for i, j in itertools.combinations(range(30), 2)]
    check_text(diagram([(f"B{i}", i, 0, False) for i in range(30)], arrows))


def check_figure(diagram):
    figure = render("plot", diagram)
    (axes,) = figure.axes
    renderer = FigureCanvasAgg(figure).get_renderer()
    paths = {collection.get_gid(): collection.get_paths() for collection in axes.collections}
    texts = [
        (text.get_text(), text.get_window_extent(renderer).transformed(axes.transData.inverted()))
        for text in axes.texts
    ]
    texts = [(text, Bbox(np.sort(extent.get_points(), axis=0))) for text, extent in texts]

    def bounds(points):
        return Bbox([np.min(points, axis=0), np.max(points, axis=0)])

    def within(inner, outer):
        return outer.contains(*inner.p0) and outer.contains(*inner.p1)

    boxes = {}
    for pen in ("kernels", "opaques"):
        for extent in (bounds(path.vertices) for path in paths[pen]):
            ((name, inner),) = [(text, inner) for text, inner in texts if inner.overlaps(extent)]
            i = int(name.strip("BW"))
            assert within(inner, extent)
            assert diagram.boxes[i].opaque == (pen == "opaques")
            boxes[i] = extent
    assert len(boxes) == len(diagram.boxes)

    assert len(paths["frames"]) == len(diagram.frames)
    for path in paths["frames"]:
        extent, gap = bounds(path.vertices), bounds(path.vertices[[0, -1]])
        ((title, inner),) = [(text, inner) for text, inner in texts if inner.overlaps(gap)]
        assert gap.x0 < inner.x0 < inner.x1 < gap.x1
        members = {i for i, box in enumerate(diagram.boxes) if int(title.strip("FG")) in box.frames}
        assert members == {i for i, box in boxes.items() if box.overlaps(extent)}
        assert all(within(boxes[i], extent) for i in members)

    words, solids = [extent for _, extent in texts], [b.padded(-0.1) for b in boxes.values()]
    page = bounds(list(zip(axes.get_xlim(), axes.get_ylim(), strict=True)))
    assert all(within(extent, page) for extent in words + solids)
    assert all(extent.count_overlaps(words) == 1 for extent in words)
    assert all(extent.count_overlaps(solids) == 1 for extent in solids)
    lines = [path.vertices for path in paths["lines"]]
    assert not any(bounds(line).padded(0.1).count_overlaps(words + solids) for line in lines)

    dots = {tuple(bounds(p.vertices).get_points().mean(axis=0).round(3)) for p in paths["joints"]}
    tips = [path.vertices[0] for path in paths["tips"]]
    drops = {tuple(line[0].round(3)): tuple(line[1].round(3)) for line in lines if len(line) == 2}
    tracks = {}
    for line in (line.round(3) for line in lines if len(line) > 2):
        ends = {tuple(line[0]), tuple(line[-1])}
        ends |= {(x, y) for x, y in dots if y == line[1, 1] and line[0, 0] <= x <= line[-1, 0]}
        tracks |= dict.fromkeys(ends, ends)

    def follow(start):
        x, y = end = drops[start]
        if end in tracks:
            return [i for point in tracks[end] if point in drops for i in follow(point)]
        if end in drops:
            return follow(end)
        (tip,) = [tip for tip in tips if abs(tip[0] - x) < 0.01 and 0 <= tip[1] - y < 6]
        return [i for i, box in boxes.items() if box.padded(0.01).contains(*tip)]

    traced = [
        (i, j, text)
        for i, box in boxes.items()
        for x, y in drops
        if box.padded(0.01).contains(x, y)
        for text, extent in texts
        if 0 < extent.x0 - x < 6 and 0 < extent.y0 - y < 14
        for j in follow((x, y))
    ]
    assert sorted(traced) == links(diagram)


@settings(max_examples=30, deadline=None)
@given(SEEDS)
def test_the_figure_traces_back_to_the_diagram(diagram, seed):
    boxes, arrows, frames = random_parts(seed, stages=3)
    # A taller figure would continue in strips, whose lines this reader cannot follow.
    boxes = boxes[:20]
    frames = frames[: max((frame + 1 for box in boxes for frame in box[4]), default=0)]
    check_figure(diagram(boxes, [arrow for arrow in arrows if arrow[1] < len(boxes)], frames))
