"""A graph that settles 100,000 beads on springs, with no Python between its passes.

A group sets the start. A loop computes two forces and applies them, until a clock runs out.
Run it to see the graph, its edges, and how a changed Param needs no rebuild.
"""

import numpy as np

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar


@hawk.kernel
def spring(x: Scalar, k: Scalar, pull: Mutable[Scalar]):
    pull = -k * x


@hawk.kernel
def friction(v: Scalar, c: Param, drag: Mutable[Scalar]):
    drag = -c * v


@hawk.kernel
def move(pull: Scalar, drag: Scalar, dt: Param, x: Mutable[Scalar], v: Mutable[Scalar]):
    v += dt * (pull + drag)
    x += dt * v


@hawk.kernel
def tick(left: Mutable[Index]):
    left -= 1


n = 100_000
k = np.linspace(1.0, 9.0, n)
x, v, pull, drag = (np.zeros(n) for _ in range(4))
left = np.zeros(1, np.int64)

spring_plan, friction_plan, move_plan, tick_plan = eagle.deploy([spring, friction, move, tick])
damper = friction_plan.bind(v, 0.2, drag)
one_pass = [
    spring_plan.bind(x, k, pull),
    damper,
    move_plan.bind(pull, drag, 0.01, x, v),
    tick_plan.bind(left),
]
loop = eagle.repeat_while(one_pass, eagle.SkipGuard.nonzero(left), max_iters=10_000)


def report():
    print(f"{loop.iterations()} passes: the widest swing is {np.abs(x).max():.4f}")


graph = eagle.Graph()
start = [eagle.nodes.fill(x, 1.0), eagle.nodes.fill(v, 0.0), eagle.nodes.fill(left, 500)]
graph.add_group(start, names=["stretch", "hold", "wind"])
graph.add(loop, name="settle")
graph.add(eagle.graph.opaque(report, reads={"x": x}))
graph.build().show()
print(*graph.edges(), sep="\n")

graph.launch()
damper.rebind(c=2.0)
graph.launch()
