"""Follows values through a program: the steps that its analyses have in common."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from hawk.ir.nodes import If, Loop, Statement
from hawk.ir.values import Value

_Node = TypeVar("_Node", bound=Hashable)


def joins(statement: Statement) -> Iterator[tuple[Value, Value]]:
    """Yields each value that a branch or a loop hands on, with the variable that receives it."""
    match statement:
        case If(_, then, otherwise, results):
            yield from zip(then.yields + otherwise.yields, results + results, strict=True)
        case Loop(_, initial, (_, *carried), body, (_, *finals)):
            yield from zip(initial + body.yields[1:], carried + carried, strict=True)
            yield from zip(carried, finals, strict=True)


def reachable(starts: Iterable[_Node], graph: Mapping[_Node, Iterable[_Node]]) -> set[_Node]:
    """Gives the `starts`, and all that the graph leads to from them."""
    found, pending = set(), [*starts]
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += graph.get(node, ())
    return found


def downstream(starts: Iterable[_Node], edges: Iterable[tuple[_Node, _Node]]) -> set[_Node]:
    """Gives the `starts`, and all that the edges lead to from them."""
    graph = defaultdict(list)
    for source, target in edges:
        graph[source].append(target)
    return reachable(starts, graph)
