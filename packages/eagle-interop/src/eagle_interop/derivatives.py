"""The derivatives of a run, of every order, as one kind of operation that a library can compose.

Take the scalar `dot(seeds, outputs)`, and its derivative along some tangents of the inputs. That is
linear in the seeds and in each tangent, and symmetric in the tangents. A `Form` is given all of
those groups but one, and gives its slopes by the one that is open. So a derivative by the inputs
adds a group, and a transpose swaps two. Any order needs forward runs and at most one reverse.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from eagle.diff import Record, reverse
from eagle.wrapping import Call
from eagle_interop.deferring import ShapeDtype
from eagle_interop.writing import require_gradients

_Arrays = Mapping[str, Any]


@dataclass(eq=False)
class Run:
    """A call that lacks its `inputs`, which are a library's arrays."""

    call: Call
    inputs: Sequence[str]
    #: How to hold an input constant, in the library's words.
    remedy: str
    #: The call's outputs, once they are known.
    outputs: Mapping[str, ShapeDtype]
    #: That of the run itself, which then spares a first reverse from making it again.
    record: Record | None = None


class Group(NamedTuple):
    """The seeds of some outputs, or the tangents of some inputs."""

    is_of_outputs: bool
    names: tuple[str, ...]


class Term(NamedTuple):
    """A form with its operands. Each result goes to one of the `places`."""

    form: "Form"
    operands: Sequence[Any]
    places: Sequence[int]


@dataclass(frozen=True)
class Form:
    """An operation on the run's inputs, and then the arrays of the `closed` groups.

    With no closed group it is the run itself. Each operand and each result begins with some
    `batch_axes`, on which an operand may have the length 1.
    """

    run: Run
    open: Group
    closed: tuple[Group, ...] = ()
    batch_axes: int = 0

    def __str__(self) -> str:
        return self.run.call.name + "'" * len(self.closed)

    def _grouped(self, operands: Sequence[Any]) -> Iterator[dict[str, Any]]:
        """Yields the inputs by name, and then the arrays of each closed group."""
        items = iter(operands)
        for names in self.run.inputs, *(group.names for group in self.closed):
            yield dict(zip(names, items, strict=False))

    def _term(
        self, open: Group, places: Iterable[int], inputs: _Arrays, *closed: tuple[bool, _Arrays]
    ) -> Term:
        groups = tuple(Group(is_of_outputs, (*arrays,)) for is_of_outputs, arrays in closed)
        operands = [*inputs.values(), *(x for _, arrays in closed for x in arrays.values())]
        return Term(replace(self, open=open, closed=groups), operands, [*places])

    def _require_smooth(self, names: Sequence[str]) -> None:
        require_gradients(self.run.call, names, self.run.remedy)

    def tangent_terms(self, operands: Sequence[Any], dots: Sequence[Any]) -> Iterator[Term]:
        """Yields the terms whose sum is the tangent of the results. None is a tangent of zero."""
        inputs, *groups = self._grouped(operands)
        closed = [(g.is_of_outputs, arrays) for g, arrays in zip(self.closed, groups, strict=True)]
        moved, *changes = map(_present, self._grouped(dots))
        places = [i for i, name in enumerate(self.open.names) if self._is_float(name)]
        open = self.open._replace(names=tuple(self.open.names[i] for i in places))
        self._require_smooth([*moved])
        if moved and places:
            yield self._term(open, places, inputs, *closed, (False, moved))
        for i, change in enumerate(changes):
            if change:
                others = *closed[:i], (closed[i][0], change), *closed[i + 1 :]
                yield self._term(open, places, inputs, *others)

    def _is_float(self, name: str) -> bool:
        return not self.open.is_of_outputs or self.run.outputs[name][1].kind == "f"

    def cotangent_terms(
        self, operands: Sequence[Any], bars: Sequence[Any], wanted: Sequence[bool]
    ) -> Iterator[Term]:
        """Yields the terms that give the `wanted` operands' cotangents, over the whole batch."""
        inputs, *groups = self._grouped(operands)
        closed = [(g.is_of_outputs, arrays) for g, arrays in zip(self.closed, groups, strict=True)]
        given = self.open.is_of_outputs, _present(dict(zip(self.open.names, bars, strict=True)))
        numbers = (number if is_wanted else None for number, is_wanted in enumerate(wanted))
        of_inputs, *of_groups = map(_present, self._grouped([*numbers]))
        self._require_smooth([*of_inputs])
        if given[1] and of_inputs:
            open = Group(False, (*of_inputs,))
            yield self._term(open, of_inputs.values(), inputs, *closed, given)
        for i, places in enumerate(of_groups):
            if given[1] and places:
                open, others = Group(closed[i][0], (*places,)), closed[:i] + closed[i + 1 :]
                yield self._term(open, places.values(), inputs, *others, given)

    def prepared(self, operands: Sequence[Any]) -> "Evaluation":
        """Gives the work for the operands of one item of a batch."""
        inputs, *groups = self._grouped(operands)
        call, seeds, suffix = self.run.call, None, ""
        call = call.replace(arguments={**call.arguments, **inputs})
        orders = itertools.count()
        for group, arrays in zip(self.closed, groups, strict=True):
            if group.is_of_outputs:
                seeds = arrays
            else:
                call = call.linearized(arrays, own := f"'{next(orders)}")
                suffix += own
        if seeds is None:
            return Evaluation(call, [name + suffix for name in self.open.names])
        return Evaluation(call, self.open.names, {n + suffix: x for n, x in seeds.items()})

    @property
    def is_first_reverse(self) -> bool:
        return len(self.closed) == 1 and not self.open.is_of_outputs and not self.batch_axes

    def evaluated(self, operands: Sequence[Any]) -> list[Any]:
        """Gives the results of one item of a batch. None stands for zeros."""
        if self.run.record and self.is_first_reverse:
            _, seeds = self._grouped(operands)
            return [*reverse(self.run.record, seeds, self.open.names).values()]
        return self.prepared(operands).results()


class Evaluation(NamedTuple):
    """A call, and the `names` of its outputs to give or, with `seeds`, those of its gradients."""

    call: Call
    names: Sequence[str]
    seeds: Mapping[str, Any] | None = None

    def results(self) -> list[Any]:
        """Runs it. A tangent that the call lacks, as for a table of extremes, is None."""
        outcome = self.call.replace(record=self.seeds is not None).run()
        if self.seeds is None:
            return [outcome.outputs.get(name) for name in self.names]
        seeds = {name: seed for name, seed in self.seeds.items() if name in outcome.outputs}
        return [*reverse(outcome.record, seeds, self.names).values()]


def _present(arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name: array for name, array in arrays.items() if array is not None}
