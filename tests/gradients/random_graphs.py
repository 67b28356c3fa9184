"""Random graphs of smooth nodes over views of one array, for the tests of gradients."""

import numpy as np

import eagle
import hawk
from eagle.nodes import copy, fill, reduce, scan
from hawk import Index, Mutable, Param, Scalar, Table, Terminated, Vector
from hawk import math as m


@hawk.kernel
def blend(a: Scalar, b: Scalar, gain: Param, y: Mutable[Scalar]):
    y = gain * a / (1 + b * b) + 0.1 * m.rng(1).random() * b


@hawk.kernel
def nudge(a: Scalar, cell: Table[Scalar], y: Mutable[Scalar], done: Terminated):
    if a > 0:
        y = 0.5 * y + a / (2 + cell[0] * cell[0])
    done = y > 0.8


@hawk.kernel
def turn(gain: Param, r: Mutable[Vector[2]]):
    r[0] -= gain * r[1] / (1 + r[0] * r[0])


@hawk.kernel
def tick(left: Mutable[Index]):
    left -= 1


class RandomGraph:
    """`memory` has three planes of `2 * n`. Nodes take rows that differ, or the very same view."""

    def __init__(self, seed, n, xp=np, target="host", change=0.0, gain=0.7):
        self.random, self.n, self.xp, self.gain = np.random.default_rng(seed), n, xp, gain
        self.memory = xp.asarray(self.random.normal(size=(3, 2 * n)) + change)
        self.plans = eagle.deploy([blend, nudge, turn, tick], targets=(target,))
        self.graph = eagle.Graph().add(self.plans[3].bind(xp.asarray([0])))
        self.graph.add(copy(self.memory, self.memory), name="all")
        for _ in range(8):
            self.graph.add(self.step(depth=2))
        self.times = int(self.random.integers(1, 3))

    def view(self, row):
        n, plane = self.n, self.memory[int(row)]
        views = plane[:n], plane[n:], plane[::2], plane[::-2], plane[n // 2 : n // 2 + n]
        return views[self.random.integers(len(views))]

    def step(self, depth):
        pick, (blend, nudge, turn, tick) = self.random.integers, self.plans
        a, b, y = map(self.view, self.random.permutation(3))
        kind = pick(11 if depth else 9)
        if kind >= 9:
            left = self.xp.asarray([0])
            body = [self.step(depth - 1), self.step(depth - 1), tick.bind(left)]
            guard = eagle.SkipGuard.nonzero(left)
            inner = (
                eagle.repeat_while(body, guard, 2) if kind == 9 else eagle.skippable(body, guard)
            )
            return eagle.repeat_while(
                [fill(left, pick(4)), inner], eagle.SkipGuard.nonzero(self.xp.asarray([1])), 1
            )
        node = [
            lambda: blend.bind(a, b, self.gain, y),
            lambda: blend.bind(y, y, self.gain, y),
            lambda: blend.bind(a[0, ...], y, self.gain, y),
            lambda: nudge.bind(a, b[:1], y),
            lambda: turn.bind(self.gain, self.memory[::2, 1 : self.n + 1]),
            lambda: reduce(a, y[:1], str(self.random.choice(["sum", "mean", "min", "max"]))),
            lambda: scan(a, y) if pick(2) else scan(y, y),
            lambda: copy(a if pick(2) else a[-1:], y),
            lambda: fill(y[::3], 0.25),
        ][kind]()
        return node if pick(4) else node.limit(self.xp.asarray([pick(1, self.n + 1)]))

    def final(self):
        self.graph.launch(self.times)
        return self.memory

    def gradients(self, seed):
        self.graph.build(record=True).launch(self.times)
        return eagle.diff.reverse(self.graph.record, {"all.out": seed})
