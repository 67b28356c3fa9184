"""A built graph that records. It is imported only for `build(record=True)`."""

import weakref
from collections.abc import Sequence
from functools import partial

from eagle.graph.autodiff.tape import GraphDerivative, GraphRecord, Tape
from eagle.graph.flattening import FlatGraph
from eagle.graph.lowering import BuiltGraph
from hawk.backend.commands import Command, Foreign
from hawk.errors import out_of_memory
from hawk.running import Walker


class RecordingGraph(BuiltGraph):
    """Python walks it, and stops before each leaf to save what that reads on a tape."""

    is_recording = True
    #: That of the launch in flight.
    _tape: Tape

    def __init__(self, flat: FlatGraph) -> None:
        super().__init__(flat)
        named = zip(flat.leaves, flat.names, strict=True)
        self._derivative = GraphDerivative([leaf.derivative(n, self.context) for leaf, n in named])

    def _wrapped(self, work: list[Sequence[Command]]) -> list[Sequence[Command]]:
        self._work = work
        proxy = weakref.proxy(self)  # a cycle would keep the arrays alive after `del`
        return [[Foreign(partial(RecordingGraph._run_leaf, proxy, i))] for i in range(len(work))]

    def prepare(self) -> None:
        self._replay = Walker(self.commands, self.control)
        self._replays = [*map(self._replay_of, self._work)]

    def _run_leaf(self, leaf: int) -> None:
        with out_of_memory("eagle.Graph.launch: the record"):
            self._tape.save(leaf)
        self._play(self._replays[leaf], 1)

    def run(self, times: int) -> None:
        self.record = None
        self._tape = Tape(self._derivative)
        try:
            super().run(times)
            self.record = GraphRecord(self._tape)
        finally:
            del self._tape
