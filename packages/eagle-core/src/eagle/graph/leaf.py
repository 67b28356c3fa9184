"""The `Leaf` protocol: all that a graph asks of a node that does work."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from eagle.graph.hazards import Access
from eagle.plans.binding import Binding
from hawk.backend import Backend, Cache, ControlBlock, Device
from hawk.backend.commands import Command
from hawk.ir import Array
from hawk.running import Compiled

if TYPE_CHECKING:
    from eagle.graph.autodiff.derivative import Derivative


class Placement(NamedTuple):
    """Where work runs, and the cache of its code. `device` is None for the host."""

    backend: Backend
    cache: Cache
    device: Device | None


class Context:
    """What the leaves of one built graph share."""

    def __init__(self, placement: Placement, require_unmoved: Callable[[], None]) -> None:
        self.backend, self.cache, self.device = placement
        #: Refuses to go on if another library has moved one of the graph's arrays.
        self.require_unmoved = require_unmoved
        self.control = ControlBlock()
        #: The params that `rebind` has changed: the graph's copy of each, and its new value.
        self.updates: dict[Leaf, list[tuple[Array, Array]]] = {}
        #: The node's name and the program of each launch that may fault, by its arguments' `id`.
        self.origins: dict[int, tuple[str, Compiled]] = {}


class Draws(NamedTuple):
    """What decides a bound kernel's random numbers. `arrays` has one graph's params."""

    binding: Binding
    arrays: Mapping[str, Array]
    #: Whether it draws what it would alone, whatever the other nodes draw.
    is_common: bool


class Leaf(ABC):
    """A node with no other inside it. It may be in several graphs, and in each several times.

    A name that the user did not choose, so that `is_named` is false, gets a suffix if it clashes.
    """

    is_leaf: Literal[True] = True
    #: Whether it is Python code. That keeps its order, since it may do more than it declares.
    is_opaque = False
    #: Whether no other work may pass it: it declares nothing, or its fault must stop the rest.
    is_barrier = False
    #: Where it must run, or None if it runs wherever its arrays lie.
    placement: Placement | None = None

    def __init__(self, name: str, accesses: Sequence[Access], *, is_named: bool = False) -> None:
        self.name, self.accesses, self.is_named = name, accesses, is_named

    @abstractmethod
    def commands(self, name: str, context: Context) -> Sequence[Command]:
        """Gives its work, as commands whose `after` counts from the first of them."""

    @abstractmethod
    def derivative(self, name: str, context: Context) -> "Derivative[Any]":
        """Gives its derivative. Only a graph that records asks, so import that code here."""

    def arrays(self) -> Iterable[Array]:
        """Gives every array that its commands point to."""
        return (access.array for access in self.accesses)

    def draws(self, context: Context) -> Draws | None:
        """Gives what decides its random numbers, or None if its kind never draws."""
        return None

    def reset(self) -> None:  # noqa: B027
        """Sets its count of launches back to 0, if it has one."""

    def limited(self, cell: object) -> "Leaf | None":
        """Gives a leaf like it over the first `cell[0]` samples, or None if it cannot."""
        return None
