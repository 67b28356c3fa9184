"""The record of a graph's launch: each leaf that ran, with copies of what it read."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from eagle.graph.autodiff.derivative import Derivative
from eagle.graph.autodiff.shadows import Shadows, Span, spans_of, view_key
from eagle.records import Label, Quantity, Record, Rule
from eagle.records.gradients import accumulate, exported, imported, source_of, unbroadcast
from hawk.arrays import transfers
from hawk.ir import Array

#: A leaf that ran, and what it saved.
_Run = tuple[Derivative[Any], Any]


class GraphDerivative:
    """What all the records of one graph share: each leaf's derivative, and where arrays lie."""

    def __init__(self, leaves: Sequence[Derivative[Any]]) -> None:
        self.leaves = leaves
        planes = [(leaf, plane) for leaf in leaves for plane in leaf.planes]
        self.spans = spans_of((f"{leaf.name}.{plane.name}", plane.array) for leaf, plane in planes)
        self.slots = {view_key(plane.array): plane.slot for _, plane in planes if plane.slot}
        #: The spans that each leaf writes to.
        self.changed = [{*map(self.span, leaf.changed)} for leaf in leaves]

    def span(self, array: Array) -> Span:
        return self.spans[view_key(array)]


class Tape:
    """The `runs` of one launch. It is told of each leaf before that runs."""

    def __init__(self, graph: GraphDerivative) -> None:
        self.graph = graph
        self.runs: list[_Run] = []
        #: The graph's own array for each quantity. Only where it lies counts.
        self.arrays: dict[Quantity, Array] = {}
        self.labels = list(self._label())  # now, since a `rebind` in mid-launch does not count
        self._versions: Counter[Span] = Counter()
        self._copies: dict[Hashable, tuple[int, Array]] = {}

    def _label(self) -> Iterator[Label]:
        """Names the quantities. Planes that are the same view are one."""
        quantities: dict[Hashable, Quantity] = {}
        for leaf in self.graph.leaves:
            for plane in leaf.planes:
                key, shape = view_key(plane.array), leaf.shape(plane)
                seed, slot = None if plane.is_value else shape, self.graph.slots.get(key)
                new = Quantity(plane.array.dtype.kind == "f", seed, shape, slot=slot)
                quantity = quantities.setdefault(key, new)
                self.arrays.setdefault(quantity, plane.array)
                yield Label(leaf.name, plane.name, quantity, leaf.is_ours)

    def save(self, number: int) -> None:
        leaf = self.graph.leaves[number]
        self.runs.append((leaf, leaf.save(self._snapshot)))
        self._versions.update(self.graph.changed[number])

    def _snapshot(self, array: Array) -> Array:
        """Copies an array. Readers of unchanged memory share one copy."""
        key = view_key(array)
        version = self._versions[self.graph.spans[key]]
        if key not in self._copies or self._copies[key][0] != version:
            self._copies[key] = version, transfers.frozen(array)
        return self._copies[key][1]

    def active(self, inputs: Collection[Quantity]) -> Iterator[tuple[_Run, list[str]]]:
        """Gives the runs that touch what depends on the inputs, and which of that they read."""
        span = self.graph.span
        reached = {span(self.arrays[quantity]) for quantity in inputs}
        for leaf, saved in self.runs:
            varied = [name for name, array in leaf.reads.items() if span(array) in reached]
            written = {*map(span, leaf.writes.values())}
            if varied or written & reached or leaf.is_undeclared:
                yield (leaf, saved), varied
            if varied:
                reached |= written

    def leading_to(
        self, outputs: Collection[Quantity], active: Iterable[tuple[_Run, list[str]]]
    ) -> list[tuple[_Run, list[str]]]:
        """Keeps those of the `active` runs on which some outputs may depend."""
        span, kept = self.graph.span, []
        needed = {span(self.arrays[quantity]) for quantity in outputs}
        for (leaf, saved), varied in reversed([*active]):
            if leaf.is_undeclared or not needed.isdisjoint(map(span, leaf.writes.values())):
                kept.append(((leaf, saved), varied))
                needed.update(map(span, leaf.reads.values()))
        return kept[::-1]


class GraphRecord(Record):
    """A finished tape, as `eagle.diff` takes it."""

    def __init__(self, tape: Tape) -> None:
        super().__init__(f"a graph, {len(tape.runs):,} runs of nodes", tape.labels)
        self._tape = tape
        self._opaque = [leaf.name for leaf in tape.graph.leaves if leaf.takes_rule]

    def _gradients(
        self,
        seeds: Sequence[tuple[Quantity, Array]],
        wanted: Collection[Quantity],
        vjps: Mapping[str, Rule],
    ) -> dict[Quantity, Any]:
        arrays, shadows = self._tape.arrays, Shadows(self._tape.graph.spans)
        for quantity, seed in seeds:
            accumulate(shadows[arrays[quantity]], imported(seed, arrays[quantity]))
        for (leaf, saved), varied in reversed(list(self._tape.active(wanted))):
            if leaf.is_undeclared or any(array in shadows for array in leaf.writes.values()):
                leaf.pull_back(saved, varied, shadows, vjps)
        found = {}
        for quantity in wanted:
            array, is_value = arrays[quantity], quantity.seed_shape is None
            bar = unbroadcast(shadows[array], quantity.gradient_shape or ())
            found[quantity] = exported(bar, array.dtype, None if is_value else source_of(array))
        return found

    def _tangents(
        self,
        tangents: Sequence[tuple[Quantity, Array]],
        wanted: Collection[Quantity],
        jvps: Mapping[str, Rule],
    ) -> dict[Quantity, Any]:
        tape, arrays, shadows = self._tape, self._tape.arrays, Shadows(self._tape.graph.spans)
        for quantity, tangent in tangents:
            accumulate(shadows[arrays[quantity]], imported(tangent, arrays[quantity]))
        for (leaf, saved), varied in tape.leading_to(wanted, tape.active([q for q, _ in tangents])):
            leaf.push_forward(saved, varied, shadows, jvps)
        return {
            quantity: exported(shadows[array], array.dtype, source_of(array))
            for quantity, array in zip(wanted, map(arrays.__getitem__, wanted), strict=True)
        }
