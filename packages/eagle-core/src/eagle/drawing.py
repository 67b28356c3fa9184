"""What a renderer is, and what it is given.

A plugin names a module in the entry-point group `eagle`. That module has a pluggy hook,
`eagle_renderers()`, which returns its `Renderer`s. It leaves heavy imports to `draw`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hawk.ir.types import Array

__all__ = ["Arrow", "Box", "Diagram", "Ensemble", "Frame", "Renderer", "Scatter"]


class Box(NamedTuple):
    """A kernel or a callable. Those of one branch of one stage run in their order."""

    name: str
    stage: int
    branch: int
    opaque: bool
    #: The frames around it, the outermost first. A frame's boxes are consecutive in one branch.
    frames: tuple[int, ...] = ()


class Frame(NamedTuple):
    """A conditional or a loop."""

    label: str


class Arrow(NamedTuple):
    """An edge from one box to a later one. `kind` is "RAW", "WAR" or "WAW"."""

    src: int
    dst: int
    plane: str
    kind: str


class Diagram(NamedTuple):
    """A graph as it stands. Names are the user's text, and may hold any character."""

    boxes: tuple[Box, ...]
    frames: tuple[Frame, ...]
    arrows: tuple[Arrow, ...]
    #: How many nodes there are. A conditional is one, however many boxes it holds.
    nodes: int
    #: The stages that are groups.
    groups: tuple[int, ...]
    #: The device, and how each stage runs on it: None and () until the graph is built.
    backend: str | None
    schedule: tuple[str, ...]


class Scatter(NamedTuple):
    """One point for each sample."""

    x: Array
    y: Array
    title: str
    x_label: str
    y_label: str


class Ensemble(NamedTuple):
    """A run of many samples. A label is the user's text, and any number may be NaN or infinite."""

    title: str
    #: What time is counted in, such as "step".
    clock: str
    #: `(n,)`: when each sample started and ended, and whether it stopped before it had to. Time may
    #: run backwards. One that stopped where it started did not run.
    starts: Array
    ends: Array
    stopped: Array
    #: The last value of each component, `(n,)`, by its label.
    finals: Mapping[str, Array]
    #: `(T,)`, or `(T, n)` padded with NaN: the times at which the components in `paths` were saved.
    times: Array
    #: `(T, n)`, by label. After a sample's end it holds the last value, or NaN.
    paths: Mapping[str, Array]


class Renderer(NamedTuple):
    """A way to draw. `unavailable` says why it cannot work here and what to install, if so."""

    name: str
    draw: Callable[[Any], Any]
    unavailable: Callable[[], str | None] = lambda: None
