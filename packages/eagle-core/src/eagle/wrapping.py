"""Calls that answer in the array library that they were made with.

A plugin in the entry-point group `eagle` has a pluggy hook, `eagle_wrappers()`, which returns its
`Wrapper`s. A wrapper gets a whole `Call`, and may run it later, elsewhere, in parts or backwards.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from hawk.arrays.elements import shape_of
from hawk.arrays.labels import Argument, Labelled, labels_of
from hawk.definition import Like
from hawk.ir.nodes import Slot

if TYPE_CHECKING:
    from eagle.records import Record

__all__ = ["Call", "Outcome", "Wrapper"]


class Outcome(NamedTuple):
    """A run's arrays by name, samples last. The record takes those names, and the arguments'."""

    outputs: Mapping[str, Any]
    record: "Record | None" = None


class Call(ABC):
    """A call of `plan.run`, `simulate` or `ode.solve`, with its arrays unchecked. It pickles."""

    #: For errors.
    name: str
    #: How each argument is declared.
    slots: Mapping[str, Slot]
    arguments: Mapping[str, Any]
    #: How each output that a kernel returns is declared.
    results: Mapping[str, Slot] = {}
    #: `samples`, `first_sample` and `inplace`, where the user gave them.
    options: Mapping[str, Any]
    #: The arguments that are also outputs, and whether those are written in place or are copied.
    written: Collection[str] = ()
    inplace: bool = False
    #: Whether it leaves a record.
    record: bool = False
    #: Whether to show a bar, or None to do so for a long run on a terminal.
    progress: bool | None = False
    #: The float arguments that have no gradient.
    constants: Collection[str] = ()

    def replace(self, **changes: object) -> Self:
        """A call like it, with other values for some of the attributes above."""
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

    def shape(self, name: str) -> tuple[int, ...]:
        """Of an argument as it was given. It does not look into a lazy array."""
        return shape_of(self.name, self.slots[name], self.arguments[name])

    def has_samples(self, name: str) -> bool:
        """Whether an argument's last axis is the samples, rather than all of them sharing it."""
        slot = self.slots[name]
        if slot.role.is_shared or isinstance(self.arguments[name], Like):
            return False
        return len(self.shape(name)) == slot.axes + len(slot.shape) + 1

    def labels(self) -> list[Labelled]:
        """The axes of those arguments that have labels, as the arrays of pandas and xarray do."""
        arguments = (
            Argument(name, value, self.has_samples(name), bool(self.slots[name].axes))
            for name, value in self.arguments.items()
            if type(value) is not np.ndarray
        )
        return labels_of(self.name, arguments)

    @abstractmethod
    def check(self) -> None:
        """Raise what `run` would for bad arguments, and write nothing."""

    @abstractmethod
    def run(self) -> Outcome:
        """Make it now, with arrays of any library taken as plain memory."""

    @abstractmethod
    def answer(self, outcome: Outcome) -> Any:
        """What the user gets. It looks into none of the outputs, so they may be lazy."""


class Wrapper(NamedTuple):
    """`wrap(call)` gives the answer to a call that has an array which the library `owns`."""

    #: The library's module. `owns` is not asked unless the user has imported it.
    module: str
    owns: Callable[[object], bool]
    wrap: Callable[[Call], Any]
    #: Why it cannot work here and what to install, if so.
    unavailable: Callable[[], str | None] = lambda: None
