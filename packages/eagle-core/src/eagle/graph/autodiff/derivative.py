"""The `Derivative` protocol: what a leaf saves before a run, and its rule for each mode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from eagle.graph.autodiff.shadows import Shadows, view_key
from eagle.records import Rule, Shape
from hawk.ir import Array, Slot

#: Gives a copy of one of the leaf's planes as it is now.
Snapshot = Callable[[Array], Array]
Saved = TypeVar("Saved")

# Complex numbers, objects and records may hide floats, so a gradient must not end at them unseen.
_SMOOTH_KINDS = "fcOV"


class Plane(NamedTuple):
    """An array of a leaf. A value is our copy of a param or a number, and so takes no seed."""

    name: str
    array: Array
    is_value: bool = False
    slot: Slot | None = None


class Derivative(ABC, Generic[Saved]):
    """The derivative of a leaf, in one graph. `Saved` is what it keeps of one run.

    Its `reads` and `writes` have only the planes that can carry a gradient, and `changed` has
    every array that it writes. By default, its `planes` are those that it reads or writes.
    """

    #: Whether the planes' names are of our choosing, not the user's.
    is_ours = False
    #: Whether it may touch any array.
    is_undeclared = False
    #: Whether the user gives its rule.
    takes_rule = False

    def __init__(
        self,
        name: str,
        reads: Mapping[str, Array],
        writes: Mapping[str, Array],
        planes: Sequence[Plane] = (),
    ) -> None:
        self.name, self.changed = name, [*writes.values()]
        self.planes = planes or _declared(reads, writes)
        self.reads, self.writes = (
            {plane: array for plane, array in side.items() if array.dtype.kind in _SMOOTH_KINDS}
            for side in (reads, writes)
        )

    def shape(self, plane: Plane) -> Shape:
        """Gives the shape that the user has given a plane."""
        return plane.array.shape

    @abstractmethod
    def save(self, snapshot: Snapshot) -> Saved:
        """Gives what it will need of the run that is about to begin."""

    @abstractmethod
    def pull_back(
        self, saved: Saved, varied: Collection[str], shadows: Shadows, vjps: Mapping[str, Rule]
    ) -> None:
        """Moves the gradients of what a run wrote to those of the `varied` planes that it read."""

    @abstractmethod
    def push_forward(
        self, saved: Saved, varied: Collection[str], shadows: Shadows, jvps: Mapping[str, Rule]
    ) -> None:
        """Makes the tangents of what a run wrote, from those of the `varied` planes."""


def _declared(reads: Mapping[str, Array], writes: Mapping[str, Array]) -> list[Plane]:
    planes = [Plane(name, array) for name, array in reads.items()]
    for name, array in writes.items():
        if name not in reads:
            planes.append(Plane(name, array))
        elif view_key(array) != view_key(reads[name]):  # one name, and two arrays
            planes.append(Plane(f"{name}.written", array))
    return planes
