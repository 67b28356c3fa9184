"""Pins eagle's work to the backend under test, which the arrays alone might not choose."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from eagle.graph.graph import Graph
from eagle.plans.deploying import Plan, deploy
from hawk import Fault, kernel
from hawk.testing import Subject, kernels


def plan(on: Subject, source: Callable[..., object] | str) -> Plan:
    """Deploys a kernel on the backend under test."""
    return deploy(kernel(source), targets=(on.backend.target,))


def graph(on: Subject) -> Graph:
    """Starts a graph with a kernel, since the nodes of `eagle.nodes` run where its kernels do."""
    return Graph().add(plan(on, kernels.tick).bind(on.put(np.zeros(1, np.int64))))


@contextmanager
def faulting(on: Subject) -> Iterator[None]:
    """Notes the message of the fault that the block must raise, with its node, line and sample."""
    try:
        yield
    except Fault as fault:
        on.note(f"the message of the fault {str(fault)!r}", np.frombuffer(str(fault).encode(), "B"))
    else:
        raise AssertionError("a sample should have faulted, and none did")
