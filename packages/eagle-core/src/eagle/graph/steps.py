"""The nodes that users' own things become: bound kernels, and Python callables."""

from __future__ import annotations

import functools
import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from eagle.graph.hazards import Access
from eagle.graph.node import Leaf, Node, checked_name
from eagle.graph.pins import Pinned
from eagle.plans.binding import Bound
from eagle.plans.deploying import Plan
from hawk import Kernel
from hawk.arrays.reading import in_place
from hawk.backend.commands import Command, Foreign
from hawk.errors import BadType, node_error
from hawk.ir.nodes import Element, Op, Role, Row, ops_named, walk

if TYPE_CHECKING:
    from eagle.graph.lowering import Lowering

# Whether an operation reads, writes, or like the atomic ones does both.
_TABLE_USES = {"read": (False,), "peek": (False,), "write": (True,)}


class KernelNode(Leaf):
    def __init__(self, bound: Bound) -> None:
        self.pinned = Pinned(bound)
        super().__init__(self.pinned.kernel.name)
        self.is_barrier = bool(self.pinned.job.compiled.sites)

    def accesses(self) -> Sequence[Access]:
        """By the body: a row is read if its first value is used, and written if it is assigned."""
        kernel, arrays = self.pinned.kernel, self.pinned.job.arguments.arrays
        loaded = {op.attribute for op in ops_named(kernel.body, "load")}
        loaded |= {Row(mask.name, 0) for mask in kernel.slots_of(Role.MASK)}
        accesses = [
            Access("limit", cell, False) for cell in [self.pinned.limit] if cell is not None
        ]
        uses = {
            (op.attribute.slot, writes)
            for op in walk(kernel.body)
            if isinstance(op, Op) and isinstance(op.attribute, Element)
            for writes in _TABLE_USES.get(op.name, (False, True))
        }
        accesses += [Access(name, arrays[name], writes) for name, writes in sorted(uses)]
        for writes, touched in ((False, loaded), (True, set(kernel.stores))):
            for slot in kernel.slots:
                rows = [row.component for row in slot.rows if row in touched]
                if slot.role is Role.PARAM or not rows:
                    continue
                parts = [arrays[slot.name]]
                if len(rows) < len(slot.rows):
                    parts = [parts[0][np.unravel_index(row, slot.shape)] for row in rows]
                accesses += [Access(slot.name, part, writes) for part in parts]
        return accesses

    def commands(self, name: str, lowering: Lowering) -> Sequence[Command]:
        job, arrays = self.pinned.job, self.pinned.arrays_for(lowering.stale)
        arguments = job.arguments._replace(arrays=arrays, control=lowering.control)
        prepasses = [
            command._replace(arguments=command.arguments._replace(control=lowering.control))
            for command, _ in job.prepasses
        ]
        own = lowering.launch(
            name, job.compiled, arguments, self.pinned.launches, self.pinned.limit
        )
        return [*prepasses, own._replace(after=tuple(range(len(prepasses))))]


class Opaque(Leaf):
    """Foreign work. With None for what is `declared`, it is a barrier."""

    is_opaque = True

    def __init__(self, work: Foreign, declared: list[Access] | None, name: str | None) -> None:
        super().__init__(name or work.name, is_named=name is not None)
        self.work, self.declared, self.is_barrier = work, declared or [], declared is None

    def accesses(self) -> Sequence[Access]:
        return self.declared

    def commands(self, name: str, lowering: Lowering) -> Sequence[Command]:
        call = functools.partial(_named_call, name, self.work.call, lowering.require_unmoved)
        arrays = [access.array for access in self.declared]
        return [self.work._replace(call=call, name=name, arrays=arrays)]


def _named_call(name: str, call: Callable[[], object], check: Callable[[], None]) -> None:
    try:
        call()
    except Exception as error:
        raise node_error(name, error) from error
    check()  # it may have moved an array that later nodes use


def opaque(
    function: Callable[[], object],
    reads: Mapping[str, object] | None = None,
    writes: Mapping[str, object] | None = None,
    *,
    name: str | None = None,
    stream: object = None,
    eager: bool = False,
) -> Node:
    """A node that calls `function()`, which reads and writes the arrays declared by name.

    The declarations are all that the graph knows of it. With none at all it is a barrier.

    On a GPU it is called once, at `build`, and the work that it sends there is replayed. If it
    sends that to a `stream` of its own, it is called at each launch, and the streams keep the
    order. If it is `eager`, it is called at each launch, after the earlier work has ended.

    >>> x = np.arange(3.0)
    >>> opaque(lambda: x.fill(1), writes={"x": x}, name="reset").launch()
    <eagle.graph.Node 'reset'>
    >>> x
    array([1., 1., 1.])
    """
    name = checked_name("eagle.graph.opaque", name)
    who = f"eagle.graph.opaque: node {name or _name_of(function)!r}"
    _require_callable(who, function)
    if not isinstance(eager, bool):
        raise BadType(f"{who}: eager is {eager!r}; give True or False")
    work = Foreign(function, _name_of(function), eager=eager, stream=stream)
    return Opaque(work, _declared(who, reads, writes), name)


def child(
    graph: object,
    reads: Mapping[str, object] | None = None,
    writes: Mapping[str, object] | None = None,
    *,
    name: str | None = None,
) -> Node:
    """A node that replays a graph which another library has captured on a GPU.

    It reads and writes the arrays declared by name. With none at all it is a barrier.
    """
    name = checked_name("eagle.graph.child", name)
    who = f"eagle.graph.child: node {name or 'child'!r}"
    if graph is None or isinstance(graph, Node) or hasattr(graph, "add_group"):
        raise BadType(f"{who}: {graph!r} is no captured graph; pass one of CuPy, Warp or torch")
    return Opaque(Foreign(tuple, "child", graph=graph), _declared(who, reads, writes), name)


def _declared(who: str, reads: object, writes: object) -> list[Access] | None:
    declared = []
    for is_write, planes in ((False, reads), (True, writes)):
        word = "writes" if is_write else "reads"
        if planes is None:
            continue
        if not isinstance(planes, Mapping) or not all(isinstance(key, str) for key in planes):
            raise BadType(f"{who}: {word} must name each array, as in {word}={{'x': x}}")
        for plane, array in planes.items():
            declared.append(Access(plane, in_place(f"{who}: {word}[{plane!r}]", array), is_write))
    return None if reads is None and writes is None else declared


def as_node(who: str, step: object) -> Node:
    """The node for a node, a bound kernel, the `launch` of either, or any other callable."""
    owner = getattr(step, "__self__", None)
    if isinstance(owner, Bound | Node) and step == owner.launch:
        step = owner
    if isinstance(step, Node) and type(step) is not Node:
        return step
    if isinstance(step, Bound):
        return KernelNode(step)
    return Opaque(Foreign(_require_callable(who, step), _name_of(step)), None, None)


def _require_callable(who: str, step: object) -> Callable[[], object]:
    if isinstance(step, Kernel | Plan):
        plan = "eagle.deploy(kernel)" if isinstance(step, Kernel) else "plan"
        raise BadType(f"{who}: {step!r} has no arrays yet; pass {plan}.bind(...)")
    if isinstance(step, list | tuple):
        raise BadType(f"{who}: a list is not one node; add its items one by one, or as a group")
    if not callable(step) or isinstance(step, Bound):
        remedy = (
            "its launch method"
            if hasattr(step, "launch")
            else "a node, a bound kernel or a callable"
        )
        raise BadType(f"{who}: {reprlib.repr(step)} is no step; pass {remedy}")
    if inspect.iscoroutinefunction(step) or inspect.isgeneratorfunction(step):
        raise BadType(f"{who}: calling {_name_of(step)!r} would not run it; pass a plain function")
    return step


def _name_of(call: object) -> str:
    while isinstance(call, functools.partial):
        call = call.func
    return str(getattr(call, "__name__", type(call).__name__))
