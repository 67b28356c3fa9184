"""A built graph that records: Python walks it, and stops before each leaf to note what it reads."""

import weakref
from collections.abc import Sequence
from functools import partial

from eagle.diff.graphs import Recorder, Survey
from eagle.graph.lowering import Lowering
from eagle.graph.outline import Outline
from hawk.backend.commands import Command, Foreign
from hawk.backend.walker import Walker
from hawk.errors import out_of_memory


class Recording(Lowering):
    is_recording = True

    def __init__(self, outline: Outline) -> None:
        self._leaves: list[Sequence[Command]] = []
        super().__init__(outline)
        self._survey = Survey(outline, self.stale)
        self._recorder: Recorder | None = None

    def _of_leaf(self, leaf: int, commands: Sequence[Command]) -> Sequence[Command]:
        self._leaves.append(commands)
        # By a proxy, or a cycle would keep the arrays alive after `del`.
        return [Foreign(partial(Recording._run_leaf, weakref.proxy(self), leaf))]

    def prepare(self) -> None:
        self._replay = Walker(self.commands, self.control)
        self._replays = [
            self.backend.replay(commands, self.control, self.cache, self.device)
            for commands in self._leaves
        ]

    def _run_leaf(self, leaf: int) -> None:
        assert self._recorder
        with out_of_memory("eagle.Graph.launch: the record"):
            self._recorder.note(leaf)
        self._play(self._replays[leaf], 1)

    def run(self, times: int) -> None:
        self.record = None
        try:
            self._recorder = Recorder(self._survey)
            super().run(times)
            self.record = self._recorder.finish()
        finally:
            self._recorder = None
