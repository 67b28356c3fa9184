"""What a layout is made of. `x` counts columns, and `y` counts rows downwards."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol


class Words(NamedTuple):
    """Text as it is shown, and the columns that it takes."""

    text: str
    width: int


class Lettering(Protocol):
    """How a renderer shows and measures the words of a diagram."""

    @property
    def title_on_line(self) -> bool:
        """Whether a frame's title may interrupt the only line into that frame."""

    def name(self, text: str) -> Words: ...

    def title(self, text: str) -> Words: ...

    def label(self, planes: list[str]) -> Words: ...


class Tile(NamedTuple):
    """A box, three rows high."""

    x: int
    y: int
    width: int
    name: Words
    opaque: bool


class Border(NamedTuple):
    """A frame. Its title starts `indent` columns in, on its top row."""

    x: int
    y: int
    width: int
    height: int
    title: Words
    indent: int


class Label(NamedTuple):
    """The planes of the line that leaves a box in this column."""

    x: int
    y: int
    words: Words


class Drop(NamedTuple):
    """A line down to row `y + length`. With a `tip`, it ends on top of a box."""

    x: int
    y: int
    length: int
    tip: bool = False


class Track(NamedTuple):
    """A line across, which joins the drops from above to those below and passes under others.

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


Mark = Tile | Border | Label | Drop | Track


class Band(NamedTuple):
    """The rows of a stage. `head` is the top row of its first boxes."""

    stage: int
    top: int
    head: int
    bottom: int


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    marks: list[Mark]
    bands: list[Band]
