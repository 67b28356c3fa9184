"""What a renderer is, and what it is given.

A plugin names a module in the entry-point group `eagle`. That module has a pluggy hook,
`eagle_renderers()`, which returns its `Renderer`s. It leaves heavy imports to `draw`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hawk.ir import Array

__all__ = ["Arrow", "Box", "Diagram", "Ensemble", "Frame", "Renderer", "Scatter"]


class Box(NamedTuple):
    """A kernel or a callable in a diagram. Those of one branch of one stage run in their order.

    Attributes:
        name: The node's name.
        stage: The number of its stage, from 0.
        branch: The number of its branch. The branches of a group stand side by side.
        opaque: Whether it is a callable or another library's graph, and no kernel.
        frames: The indices of the frames around it, the outermost first. A frame's boxes are
            consecutive in one branch.

    Examples:
        >>> Box("drag", stage=0, branch=0, opaque=False).frames
        ()
    """

    name: str
    stage: int
    branch: int
    opaque: bool
    frames: tuple[int, ...] = ()


class Frame(NamedTuple):
    """A conditional or a loop, which is drawn around its boxes.

    Attributes:
        label: Its title.

    Examples:
        >>> frames, box = [Frame("while left")], Box("tick", 0, 0, False, frames=(0,))
        >>> [frames[index].label for index in box.frames]
        ['while left']
    """

    label: str


class Arrow(NamedTuple):
    """An edge from one box to a later one.

    Attributes:
        src: The index of the earlier box.
        dst: The index of the later box.
        plane: The name of the plane that both use.
        kind: "RAW", "WAR" or "WAW": a read after a write, and so on.

    Examples:
        >>> names, arrow = ["force", "move"], Arrow(0, 1, "a", "RAW")
        >>> f"{names[arrow.dst]} reads {arrow.plane} of {names[arrow.src]}"
        'move reads a of force'
    """

    src: int
    dst: int
    plane: str
    kind: str


class Diagram(NamedTuple):
    """A graph as it stands. Names are the user's text, and may hold any character.

    Attributes:
        boxes: The kernels and callables, by stage and then by branch.
        frames: The conditionals and loops.
        arrows: The edges between the boxes.
        nodes: How many nodes there are. A conditional is one, however many boxes it holds.
        groups: The stages that are groups.
        backend: The device, or None until the graph is built.
        schedule: How each stage runs on that device, or () until the graph is built.

    Examples:
        >>> boxes = Box("force", 0, 0, False), Box("move", 1, 0, False)
        >>> diagram = Diagram(boxes, (), (Arrow(0, 1, "a", "RAW"),), 2, (), None, ())
        >>> [(boxes[arrow.src].name, boxes[arrow.dst].name) for arrow in diagram.arrows]
        [('force', 'move')]
    """

    boxes: tuple[Box, ...]
    frames: tuple[Frame, ...]
    arrows: tuple[Arrow, ...]
    nodes: int
    groups: tuple[int, ...]
    backend: str | None
    schedule: tuple[str, ...]


class Scatter(NamedTuple):
    """One point for each sample.

    Attributes:
        x: `(n,)`: where each point lies across.
        y: `(n,)`: where each point lies upwards.
        title: The picture's title.
        x_label: The title of the axis across.
        y_label: The title of the axis upwards.

    Examples:
        >>> import numpy as np
        >>> landings = Scatter(np.array([3.0, 5.0]), np.zeros(2), "Landings", "east", "north")
        >>> f"{landings.title}: {landings.x.mean()} {landings.x_label}"
        'Landings: 4.0 east'
    """

    x: Array
    y: Array
    title: str
    x_label: str
    y_label: str


class Ensemble(NamedTuple):
    """A run of many samples. A label is the user's text, and any number may be NaN or infinite.

    Attributes:
        title: The picture's title.
        clock: What time is counted in, such as "step".
        starts: `(n,)`: when each sample started.
        ends: `(n,)`: when each sample ended. Time may run backwards.
        stopped: `(n,)`: whether each stopped before it had to. One that stopped where it started
            did not run.
        finals: The last value of each component, `(n,)`, by its label.
        times: `(T,)`, or `(T, n)` padded with NaN: the times at which `paths` were saved.
        paths: The components that were saved, `(T, n)`, by label. After a sample's end a path
            holds its last value, or NaN.

    Examples:
        >>> import numpy as np
        >>> ends, finals = np.array([3, 9]), {"x": np.array([0.5, 7.0])}
        >>> run = Ensemble("halve", "step", np.zeros(2), ends, ends < 9, finals, np.empty(0), {})
        >>> run.finals["x"][run.stopped]
        array([0.5])
    """

    title: str
    clock: str
    starts: Array
    ends: Array
    stopped: Array
    finals: Mapping[str, Array]
    times: Array
    paths: Mapping[str, Array]


class Renderer(NamedTuple):
    """A way to draw, which a plugin offers.

    Attributes:
        name: What `graph.render` calls it.
        draw: A function of a `Diagram`, an `Ensemble` or a `Scatter`. The user gets its result.
        unavailable: A function that says why it cannot work here and what to install, or gives
            None if it can.

    Examples:
        >>> names = Renderer("names", lambda diagram: [box.name for box in diagram.boxes])
        >>> names.draw(Diagram((Box("move", 0, 0, False),), (), (), 1, (), None, ()))
        ['move']
    """

    name: str
    draw: Callable[[Any], Any]
    unavailable: Callable[[], str | None] = lambda: None
