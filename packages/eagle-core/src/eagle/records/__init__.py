"""What a recorded run offers `eagle.diff`. Calls and graphs each make their own kind of record."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from hawk.arrays import Labelled, as_array
from hawk.errors import BadType, BadValue, NotDifferentiable
from hawk.groups import NO_GROUPS, Groups, whole_of
from hawk.ir import Array, Role, Slot, Type

REVERSE, FORWARD, JACOBIAN = (f"eagle.diff.{name}" for name in ("reverse", "forward", "jacobian"))

Shape = tuple[int, ...]
#: From what an opaque node reads, and the derivatives on one side of it, those on the other.
Rule = Callable[[dict[str, Any], dict[str, Any]], Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Quantity:
    """An array or a param of a run. Without a shape it takes no seed, or has no gradient."""

    is_float: bool
    seed_shape: Shape | None
    gradient_shape: Shape | None
    #: Whether its gradient is made only when it is named.
    is_optional: bool = False
    #: How a kernel declares it, which tells where the axes of an array of vectors belong.
    slot: Slot | None = None


class Label(NamedTuple):
    """One name of a quantity. Where bare names clash, those that we chose give way."""

    node: str
    plane: str
    quantity: Quantity
    is_ours: bool = False


class Record(ABC):
    """All that `eagle.diff` needs of one run.

    Later work cannot spoil it, and it serves any number of times.

    Examples:
        >>> import eagle, hawk
        >>> grow = hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2")
        >>> eagle.simulate(grow, [1.0, 5.0], max_steps=3, record=True).record
        <eagle.diff.Record of grow, 2 samples>
    """

    #: The names of the nodes that may need a rule.
    _opaque: Collection[str] = ()
    #: The labels of the arguments, with which those of the seeds must agree.
    _labelled: Sequence[Labelled] = ()
    #: The classes of the objects among them, where those are known.
    _groups: Groups = NO_GROUPS

    def __init__(self, name: str, labels: Iterable[Label]) -> None:
        self._name, self._labels = name, list(labels)

    @abstractmethod
    def _gradients(
        self,
        seeds: Sequence[tuple[Quantity, Array]],
        wanted: Collection[Quantity],
        vjps: Mapping[str, Rule],
    ) -> dict[Quantity, Any]:
        """Makes the `wanted` gradients. The seeds have their quantities' shapes."""

    @abstractmethod
    def _tangents(
        self,
        tangents: Sequence[tuple[Quantity, Array]],
        wanted: Collection[Quantity],
        jvps: Mapping[str, Rule],
    ) -> dict[Quantity, Any]:
        """Makes the tangents of the `wanted` outputs, from those of some inputs."""

    def _jacobians(
        self, outputs: Collection[Quantity], inputs: Collection[Quantity]
    ) -> dict[tuple[Quantity, Quantity], Any]:
        """Makes each sample's Jacobian of each output by each input."""
        raise NotDifferentiable(
            f"{JACOBIAN}: the samples of a graph may depend on each other, so they have no "
            "Jacobians of their own; use eagle.diff.forward or reverse, or eagle.simulate"
        )

    def __repr__(self) -> str:
        return f"<eagle.diff.Record of {self._name}>"

    def __reduce__(self) -> NoReturn:
        raise BadType(f"{self!r} cannot be pickled or copied; reverse it here, or record it there")


def shaped(
    who: str, name: str, value: object, shape: Shape | None, slot: Slot | None = None
) -> Array:
    """Reads a seed, or what a rule returns, as an array that must have this shape."""
    slot = slot._replace(name=name) if slot else Slot(name, Role.INPUT, Type.FLOAT)
    array = as_array(who, slot, value)
    if array.shape != shape:
        raise BadValue(
            f"{who}: {whole_of(name)!r} has the shape {array.shape}; give it the shape {shape}"
        )
    return array
