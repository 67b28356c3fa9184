"""Pins eagle's work to the backend under test, which the arrays alone might not choose."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import eagle
from hawk import Fault
from hawk.testing import Subject, kernels
from hawk.testing.subject import Source, kernel_of


def plan(on: Subject, source: Source) -> eagle.Plan:
    """Deploys a kernel on the backend under test."""
    return eagle.deploy(kernel_of(source), targets=(on.backend.target,))


def graph(on: Subject) -> eagle.Graph:
    """Starts a graph with a kernel, since the nodes of `eagle.nodes` run where its kernels do."""
    return eagle.Graph().add(plan(on, kernels.tick).bind(on.put(np.zeros(1, np.int64))))


@contextmanager
def faulting(on: Subject) -> Iterator[None]:
    """Notes the message of the fault that the block must raise, with its node, line and sample."""
    try:
        yield
    except Fault as fault:
        on.note(f"the message of the fault {str(fault)!r}", np.frombuffer(str(fault).encode(), "B"))
    else:
        raise AssertionError("a sample should have faulted, and none did")
