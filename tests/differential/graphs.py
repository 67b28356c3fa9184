"""A random graph leaves the bytes that NumPy does, when it takes the nodes one by one."""

import collections
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import numpy as np
from hypothesis import strategies as st

import eagle
import hawk
from differential.arenas import copied_to
from differential.choices import Choices
from differential.graph_nodes import KINDS, Stopped
from differential.graph_steps import CELLS, Group, If, Leaf, StepWriter, View, While, words
from differential.outcomes import assert_same
from differential.routes import Host, Interpreter, Rig
from hawk.backend.device import on_host
from hawk_host.graphs import fusion


class OneByOne:
    """A step is known by its path, the indices that lead to it."""

    def __init__(self, block):
        self.block, self.launches, self.loops = block, collections.Counter(), {}
        #: What was added to the params of the `mix` nodes by `rebind`.
        self.shift = 0
        self.unsettled = None

    def run(self, steps, path=()):
        for i, step in enumerate(steps):
            self.step(step, (*path, i))

    def step(self, step, path):
        match step:
            case Group(branches):
                for i, steps in enumerate(branches):
                    self.run(steps, (*path, i))
            case If(guard, body):
                if guard.within(self.block)[0]:
                    self.run(body, path)
            case While(guard, body, most):
                passes = 0
                while passes < most and guard.within(self.block)[0]:
                    self.run(body, path)
                    passes += 1
                self.loops[path] = passes, bool(guard.within(self.block)[0])
            case Leaf(kind, views, param, limit):
                count = max(int(limit.within(self.block)[0]), 0) if limit else None
                arrays = [
                    view.within(self.block)[: count if word in ("plane", "half") else None]
                    for view, word in zip(views, KINDS[kind].arrays.lower().split(), strict=True)
                ]
                param += self.shift * (kind == "mix")
                self.unsettled = views[-1]
                KINDS[kind].meaning(
                    SimpleNamespace(earlier=self.launches[path], param=param), *arrays
                )
                self.launches[path] += 1


class Built:
    def __init__(self, steps, route, block):
        self.route, self.block, self.loops, self.mixes = route, block, {}, []
        self.graph = eagle.Graph()
        for i, step in enumerate(steps):
            if isinstance(step, Group):
                self.graph.add_group([self.nodes(b, (i, j)) for j, b in enumerate(step.branches)])
            else:
                self.graph.add(self.node(step, (i,)))

    def nodes(self, steps, path):
        return [self.node(step, (*path, i)) for i, step in enumerate(steps)]

    def node(self, step, path):
        if isinstance(step, Leaf):
            arrays = (view.within(self.block) for view in step.views)
            node = KINDS[step.kind].node(self.route, step.param, *arrays)
            self.mixes += [(node, step.param)] * (step.kind == "mix")
            return node.limit(step.limit.within(self.block)) if step.limit else node
        body, guard = self.nodes(step.body, path), step.guard.within(self.block)
        if isinstance(step, If):
            return eagle.skippable(body, eagle.SkipGuard.nonzero(guard))
        self.loops[path] = eagle.repeat_while(body, eagle.SkipGuard.nonzero(guard), step.most)
        return self.loops[path]


@dataclass(frozen=True)
class Trial:
    steps: list
    samples: int = 9
    seed: int = 0
    #: The `times` of each launch. Between two, the params are rebound.
    launches: tuple = (1,)
    routes: tuple = (Host(),)
    #: Whether the host fuses kernels over however few samples.
    fuses: bool = False

    @property
    def identity(self):
        return repr(self.steps)

    def check(self):
        """Gives the labels of what it did, for the long run to count."""
        rng, size = np.random.default_rng(self.seed), words(self.samples)
        start = rng.integers(-(2**40), 2**40, size) * (rng.random(size) < 0.8)
        start[:CELLS] = rng.permutation([0, 2, 3, self.samples // 2])
        labels = {"NumPy, one by one", *(route.label for route in self.routes)}
        fewest = 1 if self.fuses else fusion._FEWEST_SAMPLES
        for route in self.routes:
            with route.entered(), mock.patch.object(fusion, "_FEWEST_SAMPLES", fewest):
                labels |= self._compare(route, start.view(np.uint8))
        return labels

    def _compare(self, route, start):
        plain = OneByOne(start.copy())
        built = Built(self.steps, route, copied_to(route.device(), start))
        for times in self.launches:
            faults = [-1, -1]
            try:
                built.graph.launch(times)
            except hawk.Fault as fault:
                faults[0] = fault.sample
            try:
                for _ in range(times):
                    plain.run(self.steps)
            except Stopped as stopped:
                faults[1] = stopped.args[0]
            assert faults[0] == faults[1], f"{route} faults at {faults[0]} for {faults[1]}"
            found = on_host(built.block).copy()
            if is_stopped := faults[0] >= 0:
                # Which of that node's other samples have run is left open.
                plain.unsettled.within(found)[:] = plain.unsettled.within(plain.block)
            assert_same({"block": found.view("i8")}, {"block": plain.block.view("i8")}, route)
            if is_stopped:
                return {"stopped by a fault"}
            for path, tally in plain.loops.items():
                loop = built.loops[path]
                assert (loop.iterations(), loop.capped()) == tally, f"{route}, the loop at {path}"
            plain.shift += 5
            for bound, param in built.mixes:
                bound.rebind(k=param + plain.shift)
        return set()


@st.composite
def trials(draw):
    choices = Choices(draw)
    samples = choices.pick([9, 9, 1, 37, 37, 70, 2500, 2500, 40_001])
    routes = [Host.chosen(choices, ("", "", "2x3"), is_plain=True)]
    routes += [Interpreter()] * (samples < 10_000 and choices.chance(0.5))
    routes += [Rig()] * (samples < 100 and choices.chance(0.3))
    seed, launches = choices.below(100), choices.pick([(1,), (2,), (1, 2)])
    fuses, steps = choices.chance(0.4), StepWriter(choices, samples).steps()
    steps = steps or [Leaf("tick", (View(0, 1, 1),))]
    return Trial(steps, samples, seed, launches, tuple(routes), fuses)
