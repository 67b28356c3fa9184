"""Puts an outline on the grid: each stack's layers on one axis, and the lines between them."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple

from eagle.drawing import Diagram
from eagle_viz.layout import blocks, channel
from eagle_viz.layout.blocks import Block, Inlet, Outlet
from eagle_viz.layout.channel import Bypass
from eagle_viz.layout.marks import Band, Drop, Layout, SizedText, Typesetter
from eagle_viz.layout.outline import Part, Stack, boxes_of, outline

_GAP = 3


@dataclass(eq=False)
class _Line:
    """A line out of the bottom of a layer. Its `y` is known once that layer has its rows."""

    targets: int
    x: int = 0
    y: int = 0
    bypass: Bypass | None = None

    @property
    def column(self) -> int:
        return self.bypass.x if self.bypass else self.x


@dataclass(eq=False)
class _Bundle:
    """The lines into a layer that have the same targets left, and so may join."""

    lines: list[_Line]
    targets: int
    #: The line that goes on past the layer, if some targets lie further down.
    onward: _Line | None = None


class _Placed(NamedTuple):
    """A block at its column in a layer, with the lines into it and out of it."""

    x: int
    block: Block
    feeds: list[_Bundle]
    lines: list[_Line]


@dataclass
class _Layer:
    """Blocks side by side. Its rows are counted as those of a `Band` are."""

    bundles: list[_Bundle]
    parts: list[_Placed] = field(default_factory=list)
    top: int = 0
    head: int = 0
    bottom: int = 0


class _Request(NamedTuple):
    """A part to lay out, with the targets of each line into it, from left to right."""

    part: Part
    feeds: list[int]
    min_width: int


_Stacked = tuple[Block, list[_Layer]]


def lay_out(diagram: Diagram, typesetter: Typesetter) -> Layout:
    """Puts a diagram on a grid, with the widths that the typesetter gives its words."""
    if not diagram.boxes:
        return Layout(0, 0, [], [])
    shape = outline(diagram)
    sends: dict[int, dict[SizedText, int]] = defaultdict(lambda: defaultdict(int))
    for (src, dst), planes in shape.links.items():
        sends[src][typesetter.label(planes)] |= 1 << dst

    # Stacks wait here rather than in recursive calls, because frames nest to any depth.
    waiting: list[tuple[Generator[_Request, Block, _Stacked], SizedText | None]]
    waiting = [(_stack(shape.root, [], 0), None)]
    block: Block | None = None
    while waiting:
        stack, title = waiting[-1]
        try:
            part, feeds, min_width = stack.send(block) if block else next(stack)
        except StopIteration as finished:
            waiting.pop()
            whole, layers = finished.value
            block = blocks.framed(whole, title, typesetter.title_on_line) if title else whole
            continue
        if isinstance(part, int):
            box = diagram.boxes[part]
            name = typesetter.name(box.name)
            block = blocks.box(name, box.opaque, len(feeds), sends[part], min_width)
        else:
            title = block = None
            if part.frame is not None:
                title = typesetter.title(diagram.frames[part.frame].label)
                min_width = max(min_width - 4, title.width + 2)
            waiting.append((_stack(part, feeds, min_width), title))

    bands: dict[int, Band] = {}
    for stage, layer in zip(shape.stages, layers, strict=True):
        first = bands.get(stage, layer)
        bands[stage] = Band(stage, first.top, first.head, layer.bottom)
    width = whole.right - whole.left + 1
    return Layout(width, whole.height, blocks.flattened(whole), list(bands.values()))


def _stack(stack: Stack, feeds: list[int], min_width: int) -> Generator[_Request, Block, _Stacked]:
    """Lays out a stack's layers. It yields a request for each part, and is sent its block."""
    layers: list[_Layer] = []
    passes: list[Bypass] = []
    lines: list[_Line] = []
    for depth, parts in enumerate(stack.layers):
        layer = _Layer(_bundled(lines) if depth else [_Bundle([], targets) for targets in feeds])
        x = 0
        for part in parts:
            inside = boxes_of(part)
            fed = [bundle for bundle in layer.bundles if bundle.targets & inside]
            block = yield _Request(part, [bundle.targets & inside for bundle in fed], min_width)
            layer.parts.append(_Placed(x - block.left, block, fed, []))
            x += block.right - block.left + 1 + _GAP
        axis = (layer.parts[(len(parts) - 1) // 2].x + layer.parts[len(parts) // 2].x) // 2
        layer.parts = [placed._replace(x=placed.x - axis) for placed in layer.parts]
        for placed in layer.parts:
            placed.lines.extend(_Line(o.targets, placed.x + o.x) for o in placed.block.outlets)

        served = sum(map(boxes_of, parts))  # no two parts share a box
        left, right = _pass_by(layer.bundles, served, depth, passes)
        lines = [*left, *(line for placed in layer.parts for line in placed.lines), *right]
        layers.append(layer)

    ends = [(layer.parts[0], layer.parts[-1]) for layer in layers]
    extents = [(a.x + a.block.left, b.x + b.block.right) for a, b in ends]
    channel.place(passes, extents)
    whole = Block()
    whole.widen([*itertools.chain(*extents), *(bypass.x for bypass in passes)])
    for layer in layers:
        _attach(whole, layer)
    whole.outlets = sorted(Outlet(line.column, line.y, line.targets) for line in lines)
    return whole, layers


def _bundled(lines: list[_Line]) -> list[_Bundle]:
    """Groups the lines that have the same targets."""
    bundles: dict[int, _Bundle] = {}
    for line in lines:
        bundles.setdefault(line.targets, _Bundle([], line.targets)).lines.append(line)
    return list(bundles.values())


def _pass_by(
    bundles: list[_Bundle], served: int, depth: int, passes: list[Bypass]
) -> tuple[list[_Line], list[_Line]]:
    """Gives the lines that pass a layer on its left and right. Adds new bypasses to `passes`."""
    sides: dict[int, list[_Line]] = {-1: [], 1: []}
    fresh = []
    for bundle in bundles:
        if targets := bundle.targets & ~served:
            bypass = next((line.bypass for line in bundle.lines if line.bypass), None)
            bundle.onward = _Line(targets, bypass=bypass)
            if bypass:
                bypass.last = depth
                sides[bypass.side].append(bundle.onward)
            else:
                fresh.append((bundle, bundle.onward))

    # On its own side, a new bypass crosses those that end before it does, here or further down.
    arrived = [(line.bypass.side, b.targets) for b in bundles for line in b.lines if line.bypass]
    for bundle, onward in fresh:
        x = min((line.x for line in bundle.lines), key=abs, default=0)
        if x:
            side = 1 if x > 0 else -1
        elif depth:
            crossed = [side for side, targets in arrived if targets < onward.targets]
            side = min((1, -1), key=crossed.count)
        else:
            # It comes from outside the stack, so it keeps its place among the other feeds.
            before = any(b.targets & served for b in bundles[: bundles.index(bundle) + 1])
            side = 1 if before else -1
        onward.bypass = Bypass(side, depth, depth, x)
        passes.append(onward.bypass)
        sides[side].append(onward)
    left, right = (sorted(sides[side], key=lambda line: line.targets) for side in (-1, 1))
    return left[::-1], right


def _attach(whole: Block, layer: _Layer) -> None:
    """Puts a layer below those that `whole` has, and draws the lines into it."""
    inlets = _inlets(layer)
    nets = {}
    if whole.height:
        for bundle in layer.bundles:
            below = [inlet.x for inlet in inlets[bundle]]
            if bundle.onward:
                below.append(bundle.onward.column)
            nets[bundle] = channel.Net({line.column: line.y for line in bundle.lines}, below)
        marks, rows = channel.route(list(nets.values()), whole.height)
        whole.marks += marks
        whole.widen([mark.x for mark in marks])
        layer.top = whole.height + rows
    layer.head = layer.top + max(placed.block.head for placed in layer.parts)

    for feed, bundle in enumerate(layer.bundles):
        if nets:
            row = nets[bundle].row
            whole.marks += [Drop(i.x, row, layer.head + i.y - row, i.tip) for i in inlets[bundle]]
            if bundle.onward:
                bundle.onward.y = row
        else:  # the lines into the first layer come from outside the stack
            whole.inlets += [i._replace(y=layer.head + i.y, feed=feed) for i in inlets[bundle]]
            if bundle.onward:
                whole.inlets.append(Inlet(bundle.onward.column, 0, feed))

    for x, block, _, lines in layer.parts:
        y = layer.head - block.head
        whole.inner.append((x, y, block))
        whole.height = max(whole.height, y + block.height)
        for line, outlet in zip(lines, block.outlets, strict=True):
            line.y = y + outlet.y
    if not layer.top:
        whole.head = layer.head
    layer.bottom = whole.height - 1


def _inlets(layer: _Layer) -> dict[_Bundle, list[Inlet]]:
    """Gives each bundle's inlets, with rows counted from the layer's head.

    An inlet moves under its only line if it can, which spares that line a bend.
    """
    uses = Counter(p.feeds[inlet.feed] for p in layer.parts for inlet in p.block.inlets)
    found = defaultdict(list)
    for placed in layer.parts:
        inlets = sorted(placed.block.inlets)
        xs = [placed.x + inlet.x for inlet in inlets]
        for i, inlet in enumerate(inlets):
            bundle = placed.feeds[inlet.feed]
            if len(bundle.lines) == uses[bundle] == 1:
                low, high = xs[i] - inlet.slack[0], xs[i] + inlet.slack[1]
                low = max(low, xs[i - 1] + 2) if i > 0 else low
                high = min(high, xs[i + 1] - 2) if i + 1 < len(xs) else high
                if low <= bundle.lines[0].column <= high:
                    xs[i] = bundle.lines[0].column
            found[bundle].append(inlet._replace(x=xs[i], y=inlet.y - placed.block.head))
    return found
