"""The marks that a layout is made of. `x` counts columns, and `y` counts rows downwards."""

from typing import NamedTuple, Protocol


class SizedText(NamedTuple):
    """Text as it is shown, and the columns that it takes."""

    text: str
    width: int


class Typesetter(Protocol):
    """How a renderer spells and measures a box's name, a frame's title and a line's label."""

    #: Whether a frame's title may interrupt the only line into that frame.
    title_on_line: bool

    def name(self, text: str) -> SizedText: ...

    def title(self, text: str) -> SizedText: ...

    def label(self, planes: list[str]) -> SizedText: ...


class BoxShape(NamedTuple):
    """A box, three rows high."""

    x: int
    y: int
    width: int
    name: SizedText
    opaque: bool


class FrameShape(NamedTuple):
    """A frame. Its title starts `indent` columns in, on its top row."""

    x: int
    y: int
    width: int
    height: int
    title: SizedText
    indent: int


class Label(NamedTuple):
    """The names of the planes on the line that leaves a box in this column."""

    x: int
    y: int
    words: SizedText


class Drop(NamedTuple):
    """A vertical line down to row `y + length`. With a `tip`, it ends on top of a box."""

    x: int
    y: int
    length: int
    tip: bool = False


class Track(NamedTuple):
    """A horizontal line, which joins the drops from above to those below and crosses others.

    The columns of all three kinds are counted from `x`, and sorted.
    """

    x: int
    y: int
    above: tuple[int, ...]
    below: tuple[int, ...]
    crossings: tuple[int, ...]

    @property
    def length(self) -> int:
        return max(self.above[-1], self.below[-1])


Mark = BoxShape | FrameShape | Label | Drop | Track


class Band(NamedTuple):
    """The rows of a stage. `head` is the top row of its first boxes."""

    stage: int
    top: int
    head: int
    bottom: int


class Layout(NamedTuple):
    """A diagram on a grid of columns and rows, with a band for each stage."""

    width: int
    height: int
    marks: list[Mark]
    bands: list[Band]
