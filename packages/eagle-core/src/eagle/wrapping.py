"""Calls that answer in the array library that they were made with.

A plugin in the entry-point group `eagle` has a pluggy hook, `eagle_wrappers()`, which returns its
`Wrapper`s. A wrapper gets a whole `Call`, and may run it later, elsewhere, in parts or backwards.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from hawk.arrays import Argument, Labelled, labels_of, shape_of
from hawk.errors import NotDifferentiable
from hawk.ir import Array, Slot
from hawk.running import Like

if TYPE_CHECKING:
    from eagle.records import Record

__all__ = ["Call", "Outcome", "Wrapper", "shared_gradient"]


class Outcome(NamedTuple):
    """What a run of a call leaves.

    Attributes:
        outputs: Its arrays by name, with the samples last.
        record: The record for `eagle.diff.reverse`, if the call leaves one. It takes the names of
            the outputs, and those of the arguments.

    Examples:
        >>> outcome = Outcome({"x": np.ones(2)})
        >>> outcome._replace(outputs={"x": outcome.outputs["x"].tolist()})
        Outcome(outputs={'x': [1.0, 1.0]}, record=None)
    """

    outputs: Mapping[str, Any]
    record: "Record | None" = None


class Call(ABC):
    """A call of `plan.run`, `simulate` or `ode.solve`, with its arrays unchecked. It pickles.

    eagle makes the calls, and a wrapper is given one. To test a wrapper, write a small one.

    Attributes:
        name: What errors call it.
        slots: How each argument is declared.
        arguments: What was given, by name.
        results: How each output that a kernel returns is declared.
        options: `samples`, `first_sample` and `inplace`, where the user gave them.
        written: The names of the arguments that are also outputs.
        inplace: Whether those are written in place, or are copied.
        record: Whether it leaves a record.
        progress: Whether to show a bar, or None to do so for a long run on a terminal.
        constants: The names of the float arguments that have no gradient.

    Examples:
        >>> class Doubling(Call):
        ...     name, arguments = "double", {"x": [1.0, 2.0]}
        ...     def check(self): pass
        ...     def run(self): return Outcome({"y": 2 * np.array(self.arguments["x"])})
        ...     def answer(self, outcome): return outcome.outputs["y"]
        >>> call = Doubling()
        >>> call.answer(call.run())
        array([2., 4.])
    """

    name: str
    slots: Mapping[str, Slot]
    arguments: Mapping[str, Any]
    results: Mapping[str, Slot] = {}
    options: Mapping[str, Any]
    written: Collection[str] = ()
    inplace: bool = False
    record: bool = False
    progress: bool | None = False
    constants: Collection[str] = ()

    def replace(self, **changes: object) -> Self:
        """Makes a call like this one, with other values for some attributes.

        Args:
            **changes: The new values, by the attributes' names.

        Returns:
            The new call. This one is unchanged.

        Examples:
            >>> class Given(Call):
            ...     check = run = answer = None
            >>> call = Given()
            >>> call.replace(record=True).record, call.record
            (True, False)
        """
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

    def shape(self, name: str) -> tuple[int, ...]:
        """Finds an argument's shape, without looking into a lazy array.

        Args:
            name: The argument's name.

        Returns:
            The shape as it was given, before any broadcasting.

        Examples:
            >>> from hawk.ir import Role, Type
            >>> class Given(Call):
            ...     name, slots = "f", {"v": Slot("v", Role.INPUT, Type.FLOAT, (3,))}
            ...     check = run = answer = None
            >>> call = Given().replace(arguments={"v": [0, 0, 1]})
            >>> call.shape("v")
            (3,)
        """
        return shape_of(self.name, self.slots[name], self.arguments[name])

    def has_samples(self, name: str) -> bool:
        """Tells whether an argument's last axis is the samples.

        Args:
            name: The argument's name.

        Returns:
            True if each sample has its own value, and False if all share one.

        Examples:
            >>> from hawk.ir import Role, Type
            >>> class Given(Call):
            ...     name, slots = "f", {"v": Slot("v", Role.INPUT, Type.FLOAT, (3,))}
            ...     check = run = answer = None
            >>> call = Given().replace(arguments={"v": np.ones((3, 50))})
            >>> call.has_samples("v"), call.replace(arguments={"v": [0, 0, 1]}).has_samples("v")
            (True, False)
        """
        slot = self.slots[name]
        if slot.role.is_shared or isinstance(self.arguments[name], Like):
            return False
        return len(self.shape(name)) == slot.axes + len(slot.shape) + 1

    def labels(self) -> list[Labelled]:
        """Lists the axes of the arguments that have labels, as the arrays of pandas and xarray do.

        Returns:
            For each such argument its `name`, its axis of `samples` or None, and its `others`.

        Examples:
            >>> from hawk.ir import Role, Type
            >>> class Given(Call):
            ...     name, slots = "f", {"v": Slot("v", Role.INPUT, Type.FLOAT, (3,))}
            ...     check = run = answer = None
            >>> call = Given().replace(arguments={"v": np.ones((3, 50))})
            >>> call.labels()  # a NumPy array has none
            []
        """
        arguments = (
            Argument(name, value, self.has_samples(name), bool(self.slots[name].axes))
            for name, value in self.arguments.items()
            if type(value) is not np.ndarray
        )
        return labels_of(self.name, arguments)

    def with_known_shapes(self) -> Self:
        """Makes the call whose outputs have shapes that no value can change, for a lazy library.

        Returns:
            Such a call. If there is none, as for a solve that records all its events, it raises.

        Examples:
            >>> class Given(Call):
            ...     check = run = answer = None
            >>> call = Given()
            >>> call.with_known_shapes() is call
            True
        """
        return self

    def linearized(self, tangents: Mapping[str, Any], suffix: str) -> Self:
        """Makes the call that also carries tangents. That can be recorded, and linearized again.

        Args:
            tangents: Those of some float arguments, each in the form of its argument.
            suffix: What the name of a tangent adds to that of its argument or its output.

        Returns:
            A call with the same outputs, and the tangent of each float among them.

        Examples:
            >>> class Given(Call):
            ...     name, check, run, answer = "f", None, None, None
            >>> Given().linearized({"x": 1.0}, "'")
            Traceback (most recent call last):
            hawk.errors.NotDifferentiable: f: has first derivatives in reverse mode only; use those
        """
        raise NotDifferentiable(
            f"{self.name}: has first derivatives in reverse mode only; use those"
        )

    def side_by_side(self, names: Collection[str]) -> Self | None:
        """Makes a call in which the samples of several runs may lie side by side.

        Args:
            names: The arguments that all samples share, but that differ between the runs.

        Returns:
            A call that takes those for each sample, or None if that would change some result, as
            it would where a sample's number matters or the samples write to a table.

        Examples:
            >>> class Given(Call):
            ...     check = run = answer = None
            >>> Given().side_by_side(["dt"]) is None
            True
        """
        return None

    @abstractmethod
    def check(self) -> None:
        """Raises what `run` would for bad arguments, and writes nothing."""

    @abstractmethod
    def run(self) -> Outcome:
        """Runs the call now, with the arrays of any library taken as plain memory.

        Returns:
            Its outputs, and its record if it leaves one.
        """

    @abstractmethod
    def answer(self, outcome: Outcome) -> Any:
        """Makes the user's answer. It looks into none of the outputs, so they may be lazy.

        Args:
            outcome: What `run` gave, or the same outputs as arrays of another library.

        Returns:
            What `plan.run`, `simulate` or `ode.solve` gives.
        """


def shared_gradient(each: Array, shape: tuple[int, ...]) -> Array:
    """Sums the samples' gradients of an argument that they share, to the bits of `reverse`.

    Args:
        each: The gradient of each sample, with the samples last.
        shape: The shape in which the argument was given.

    Returns:
        The sum, in float64 and in that shape.

    Examples:
        >>> shared_gradient(np.ones((3, 50)), (3,))
        array([50., 50., 50.])
    """
    from eagle.records.gradients import pairwise_sum, unbroadcast

    return unbroadcast(pairwise_sum(each), shape)


class Wrapper(NamedTuple):
    """An array library in which calls can answer, which a plugin offers.

    Attributes:
        module: The library's module. `owns` is not asked unless the user has imported it.
        owns: A function that tells whether a value is one of the library's arrays.
        wrap: A function that gives the answer to a `Call` which has such an array.
        unavailable: A function that says why it cannot work here and what to install, or gives
            None if it can.
        paused_tape: For a library that records launches on a tape: a function that makes a context
            in which it does not. That gives the tape, or None. While there is one, `wrap` also
            gets each launch of a bound kernel that holds the library's arrays.

    Examples:
        >>> from array import array
        >>> def wrap(call):
        ...     return array("d", call.answer(call.run()))
        >>> wrapper = Wrapper("array", lambda value: isinstance(value, array), wrap)
        >>> wrapper.owns(array("d", [1, 2])), wrapper.owns([1, 2])
        (True, False)
    """

    module: str
    owns: Callable[[object], bool]
    wrap: Callable[[Call], Any]
    unavailable: Callable[[], str | None] = lambda: None
    paused_tape: Callable[[], AbstractContextManager[object]] | None = None
