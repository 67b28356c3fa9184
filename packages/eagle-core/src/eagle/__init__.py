"""eagle runs ensembles of hawk kernels, each sample until it is done.

>>> import hawk
>>> from hawk import Mutable, Scalar, Terminated
>>> @hawk.kernel
... def halve(x: Mutable[Scalar], done: Terminated):
...     x /= 2
...     done = x < 1
>>> simulate(halve, x=[1.5, 100.0], max_steps=50).sample_steps
array([1, 7])
"""

import importlib
from typing import TYPE_CHECKING

import hawk as _hawk
from eagle.plans.binding import Bound
from eagle.plans.deploying import Plan, deploy
from eagle.simulation.results import SimResult
from eagle.simulation.simulating import simulate
from hawk.errors import Busy
from hawk.errors import missing_attribute as _missing_attribute

if TYPE_CHECKING:  # `__getattr__` imports these on first use
    from eagle import diff as diff
    from eagle import drawing as drawing
    from eagle import graph as graph
    from eagle import nodes as nodes
    from eagle import ode as ode
    from eagle import testing as testing
    from eagle import wrapping as wrapping
    from eagle.graph.conditionals import SkipGuard, repeat_while, skippable
    from eagle.graph.graph import Graph
    from eagle.graph.pipeline import GraphPipeline

__version__ = "0.1.0+src"

__all__ = [
    "Bound",
    "Busy",
    "Graph",
    "GraphPipeline",
    "Plan",
    "SimResult",
    "SkipGuard",
    "deploy",
    "repeat_while",
    "simulate",
    "skippable",
]

# A plain simulation needs none of these, and so does not pay for their import.
_MODULES = ("diff", "drawing", "graph", "nodes", "testing", "ode", "wrapping")
_HOMES = {
    "Graph": "graph",
    "GraphPipeline": "pipeline",
    **dict.fromkeys(("SkipGuard", "repeat_while", "skippable"), "conditionals"),
}
_ELSEWHERE = {
    **dict.fromkeys(("solve", "solve_ivp"), "use eagle.ode.solve"),
    **dict.fromkeys(("grad", "reverse"), "use eagle.diff.reverse"),
}


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]


if not TYPE_CHECKING:  # a checker would then take any name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f"eagle.{name}")
        if name in _HOMES:
            return getattr(importlib.import_module(f"eagle.graph.{_HOMES[name]}"), name)
        remedy = f"use hawk.{name}" if name in _hawk.__all__ else _ELSEWHERE.get(name)
        raise _missing_attribute("module 'eagle'", name, __dir__(), remedy)
