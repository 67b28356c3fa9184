"""What a record asks of each kind of node: what to note before a run, and how to take it back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from eagle.diff.shadows import Shadows
from eagle.records import Rule, Shape
from hawk.ir.nodes import Slot
from hawk.ir.types import Array

#: Gives a copy of one of the node's planes as it is now.
Keep = Callable[[Array], Array]
Noted = TypeVar("Noted")

# Complex numbers, objects and records may hide floats, so a gradient must not end at them unseen.
_SMOOTH_KINDS = "fcOV"


class Plane(NamedTuple):
    """An array of a node. A value is our copy of a param or a number, and so takes no seed."""

    name: str
    array: Array
    is_value: bool = False
    slot: Slot | None = None


class Reversal(ABC, Generic[Noted]):
    """`reads` and `writes` have the planes that can carry a gradient. `changed` has all written."""

    #: Whether the planes' names are of our choosing.
    is_ours = False
    #: Whether it may touch any array.
    is_undeclared = False

    def __init__(
        self,
        name: str,
        planes: Sequence[Plane],
        reads: Mapping[str, Array],
        writes: Mapping[str, Array],
    ) -> None:
        self.name, self.planes, self.changed = name, planes, [*writes.values()]
        self.reads, self.writes = (
            {plane: array for plane, array in side.items() if array.dtype.kind in _SMOOTH_KINDS}
            for side in (reads, writes)
        )

    def shape(self, plane: Plane) -> Shape:
        """The shape that the user has given it."""
        return plane.array.shape

    @abstractmethod
    def note(self, keep: Keep) -> Noted:
        """What `undo` will need of the run that is about to begin."""

    @abstractmethod
    def undo(
        self, noted: Noted, varied: Collection[str], shadows: Shadows, vjps: Mapping[str, Rule]
    ) -> None:
        """Move the gradients of what it wrote to those of the `varied` planes that it read."""
