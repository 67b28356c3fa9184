"""Reads the steps that a user gives to a graph: nodes, bound kernels and callables."""

import functools
import inspect
import reprlib
from collections.abc import Callable
from typing import NoReturn

from eagle.graph.leaves import KernelLeaf, OpaqueLeaf
from eagle.graph.tree import Tree
from eagle.plans.binding import Bound
from eagle.plans.deploying import Plan
from hawk import Kernel
from hawk.backend.commands import Foreign
from hawk.errors import BadType, BadValue, Uncallable, can_call


class Launchable(Uncallable):
    """The base of nodes and graphs, which are launched, and never called or pickled."""

    #: What it is as a step of a graph. Only a node has that.
    _tree: Tree | None = None
    launch: Callable[..., object]
    _instead = "its launch(), or launch(times=n)"

    def __reduce__(self) -> NoReturn:
        raise BadType(
            f"{self!r} holds this process's memory, so it cannot be pickled or copied; "
            "send the plans, and make it anew there"
        )


def tree_of(who: str, step: object) -> Tree:
    """Reads a node, a bound kernel, the `launch` of either, or any other callable."""
    owner = getattr(step, "__self__", None)
    launched = owner if isinstance(owner, Bound | Launchable) and step == owner.launch else step
    if isinstance(launched, Bound):
        return KernelLeaf(launched)
    if isinstance(launched, Launchable) and launched._tree:
        return launched._tree
    return OpaqueLeaf(Foreign(checked_callable(who, step), name_of(step)))


def trees_of(who: str, step: object) -> list[Tree]:
    """Reads a step, or a list of steps."""
    steps = step if isinstance(step, list | tuple) else [step]
    if not steps:
        raise BadValue(f"{who}: the list of steps is empty; give at least one")
    return [tree_of(who, one) for one in steps]


def checked_callable(who: str, step: object) -> Callable[[], object]:
    """Gives a step that a plain call runs, and refuses any other."""
    if isinstance(step, Kernel | Plan):
        plan = "eagle.deploy(kernel)" if isinstance(step, Kernel) else "plan"
        raise BadType(f"{who}: {step!r} has no arrays yet; pass {plan}.bind(...)")
    if isinstance(step, list | tuple):
        raise BadType(f"{who}: a list is not one node; add its items one by one, or as a group")
    if not can_call(step):
        kinds = "a node, a bound kernel or a callable"
        remedy = "its launch method" if hasattr(step, "launch") else kinds
        raise BadType(f"{who}: {reprlib.repr(step)} is no step; pass {remedy}")
    if inspect.iscoroutinefunction(step) or inspect.isgeneratorfunction(step):
        raise BadType(f"{who}: calling {name_of(step)!r} would not run it; pass a plain function")
    return step


def checked_name(who: str, name: object) -> str | None:
    if name is not None and not (isinstance(name, str) and name):
        raise BadType(f"{who}: the name {name!r} is no text; give a non-empty string, or None")
    return name


def name_of(call: object) -> str:
    while isinstance(call, functools.partial):
        call = call.func
    return str(getattr(call, "__name__", type(call).__name__))
