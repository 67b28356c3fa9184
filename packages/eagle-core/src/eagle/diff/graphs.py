"""The record of a graph's launch: each node that ran, with copies of what it read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any

from eagle.diff.kernels import KernelReversal
from eagle.diff.nodes import ReadyMadeReversal
from eagle.diff.opaques import OpaqueReversal
from eagle.diff.reversals import Reversal
from eagle.diff.shadows import Shadows, Span, spans_of, view_key
from eagle.graph.node import Leaf
from eagle.graph.outline import Outline
from eagle.graph.pins import Stale
from eagle.graph.steps import KernelNode, Opaque
from eagle.nodes.base import ReadyMade
from eagle.records import Label, Quantity, Record, Rule
from eagle.records.gradients import accumulate, handed_over, signed, source_of, unbroadcast
from hawk.arrays import transfers
from hawk.ir.types import Array

#: A leaf that ran, and what it noted.
_Run = tuple[Reversal[Any], Any]


def _reversal(name: str, leaf: Leaf, stale: Stale) -> Reversal[Any]:
    if isinstance(leaf, KernelNode):
        return KernelReversal(name, leaf.pinned, leaf.pinned.arrays_for(stale))
    if isinstance(leaf, ReadyMade):
        return ReadyMadeReversal(name, leaf)
    assert isinstance(leaf, Opaque)
    return OpaqueReversal(name, leaf)


class Survey:
    """What all the records of one graph share: how to reverse each leaf, and where arrays lie."""

    def __init__(self, outline: Outline, stale: Stale) -> None:
        self.reversals = [
            _reversal(name, place.leaf, stale)
            for name, place in zip(outline.leaf_names, outline.places, strict=True)
        ]
        self.spans = spans_of(
            (f"{reversal.name}.{plane.name}", plane.array)
            for reversal in self.reversals
            for plane in reversal.planes
        )
        self.slots = {view_key(p.array): p.slot for r in self.reversals for p in r.planes if p.slot}
        #: The spans that each leaf writes to.
        self.changed = [{*map(self.span, reversal.changed)} for reversal in self.reversals]

    def span(self, array: Array) -> Span:
        return self.spans[view_key(array)]


class Recorder:
    """Makes one launch's record. It is told of each leaf before that runs."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._runs: list[_Run] = []
        self._versions: Counter[Span] = Counter()
        self._copies: dict[Hashable, tuple[int, Array]] = {}
        self._arrays: dict[Quantity, Array] = {}
        self._labels = list(self._label())  # now, since a `rebind` in mid-launch does not count

    def _label(self) -> Iterator[Label]:
        """Planes that are the same view are one quantity."""
        quantities: dict[Hashable, Quantity] = {}
        for reversal in self._survey.reversals:
            for plane in reversal.planes:
                shape = reversal.shape(plane)
                key, seed = view_key(plane.array), None if plane.is_value else shape
                slot = self._survey.slots.get(key)
                new = Quantity(plane.array.dtype.kind == "f", seed, shape, slot=slot)
                quantity = quantities.setdefault(key, new)
                self._arrays.setdefault(quantity, plane.array)
                yield Label(reversal.name, plane.name, quantity, reversal.is_ours)

    def note(self, leaf: int) -> None:
        reversal = self._survey.reversals[leaf]
        self._runs.append((reversal, reversal.note(self._keep)))
        self._versions.update(self._survey.changed[leaf])

    def _keep(self, array: Array) -> Array:
        """Readers of unchanged memory share one copy."""
        key = view_key(array)
        version = self._versions[self._survey.spans[key]]
        if key not in self._copies or self._copies[key][0] != version:
            self._copies[key] = version, transfers.frozen(array)
        return self._copies[key][1]

    def finish(self) -> Record:
        return _GraphRecord(self._survey, self._runs, self._labels, self._arrays)


class _GraphRecord(Record):
    def __init__(
        self, survey: Survey, runs: list[_Run], labels: list[Label], arrays: dict[Quantity, Array]
    ) -> None:
        """Of the `arrays`, which are the graph's own, it looks only at where they lie."""
        super().__init__(f"a graph, {len(runs):,} runs of nodes", labels)
        self._survey, self._runs, self._arrays = survey, runs, arrays
        self._opaque = [r.name for r in survey.reversals if isinstance(r, OpaqueReversal)]

    def _gradients(
        self,
        seeds: Sequence[tuple[Quantity, Array]],
        wanted: Collection[Quantity],
        vjps: Mapping[str, Rule],
    ) -> dict[Quantity, Any]:
        shadows = Shadows(self._survey.spans)
        for quantity, seed in seeds:
            array = self._arrays[quantity]
            accumulate(shadows[array], signed(seed, array))
        for (reversal, noted), varied in reversed(list(self._concerned(wanted))):
            if reversal.is_undeclared or any(a in shadows for a in reversal.writes.values()):
                reversal.undo(noted, varied, shadows, vjps)
        found = {}
        for quantity in wanted:
            array = self._arrays[quantity]
            bar = unbroadcast(shadows[array], quantity.gradient_shape or ())
            is_value = quantity.seed_shape is None
            found[quantity] = handed_over(bar, array.dtype, None if is_value else source_of(array))
        return found

    def _concerned(self, wanted: Collection[Quantity]) -> Iterator[tuple[_Run, list[str]]]:
        """The runs that touch what depends on the wanted arrays, and which of that they read."""
        span = self._survey.span
        reached = {span(self._arrays[quantity]) for quantity in wanted}
        for reversal, noted in self._runs:
            varied = [name for name, array in reversal.reads.items() if span(array) in reached]
            written = {*map(span, reversal.writes.values())}
            if varied or written & reached or reversal.is_undeclared:
                yield (reversal, noted), varied
            if varied:
                reached |= written
