"""Finds a diagram's structure: its layers, branches and frames, and one link per pair of boxes."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from eagle.drawing import Diagram


@dataclass(eq=False)
class Stack:
    """Layers from top to bottom. A layer's parts, boxes or stacks, stand side by side."""

    frame: int | None = None
    layers: list[list["Part"]] = field(default_factory=list)
    #: The boxes inside, at any depth, one bit each.
    boxes: int = 0


#: A box, by its index in the diagram, or a stack.
Part = int | Stack
Event = Literal["box", "open", "close"]


class Outline(NamedTuple):
    """What stands in what, in which order, and which boxes are linked."""

    root: Stack
    #: The stage of each layer of `root`.
    stages: list[int]
    #: The planes of the arrows from one box to another.
    links: dict[tuple[int, int], list[str]]


def outline(diagram: Diagram) -> Outline:
    """Sorts a diagram's boxes into layers and frames, and merges its parallel arrows."""
    links, sources = defaultdict(list), defaultdict(list)
    for arrow in diagram.arrows:
        links[arrow.src, arrow.dst].append(arrow.plane)
        sources[arrow.dst].append(arrow.src)

    boxes = diagram.boxes
    root, stages = Stack(), []
    for stage, members in itertools.groupby(range(len(boxes)), lambda i: boxes[i].stage):
        layers: list[list[Part]] = []
        depths: dict[int, int] = {}
        for _, run in itertools.groupby(members, lambda i: boxes[i].branch):
            branch = list(run)
            # Before a build a branch may depend on a sibling. It then stands below that one.
            above = (depths[src] for i in branch for src in sources[i] if src in depths)
            depth = max(above, default=-1) + 1
            depths.update(dict.fromkeys(branch, depth))
            if depth == len(layers):
                layers.append([])
            layers[depth].append(_branch(diagram, branch))
        root.layers += layers
        stages += [stage] * len(layers)
    return Outline(root, stages, links)


def _branch(diagram: Diagram, members: list[int]) -> Part:
    """Nests the boxes of one branch in their frames."""
    nest = [Stack()]
    for i in members:
        frames = diagram.boxes[i].frames
        for depth, frame in enumerate(frames, 1):
            if depth >= len(nest) or nest[depth].frame != frame:
                nest[depth:] = [Stack(frame)]
                nest[depth - 1].layers.append([nest[depth]])
        del nest[len(frames) + 1 :]
        nest[-1].layers.append([i])
        for stack in nest:
            stack.boxes |= 1 << i
    return nest[0] if len(nest[0].layers) > 1 else nest[0].layers[0][0]


def boxes_of(part: Part) -> int:
    """Gives the boxes in a part, at any depth, one bit each."""
    return part.boxes if isinstance(part, Stack) else 1 << part


def walk(layers: Iterable[list[Part]]) -> Iterator[tuple[Event, int, int]]:
    """Yields an event, an index and a depth for each box and for both ends of each frame.

    The index is the box's or the frame's in the diagram. The depth counts the frames around it.
    """
    pending: list[tuple[Event, Part, int]]
    pending = [("box", part, 0) for layer in layers for part in layer][::-1]
    while pending:
        event, part, depth = pending.pop()
        if isinstance(part, int):
            yield event, part, depth
            continue
        if part.frame is not None:
            yield "open", part.frame, depth
            pending.append(("close", part.frame, depth))
            depth += 1
        pending += [("box", inner, depth) for layer in part.layers for inner in layer][::-1]
