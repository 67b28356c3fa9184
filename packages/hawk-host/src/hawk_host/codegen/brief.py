"""A second entry, with no refill, for a kernel whose samples turn out to make only a few turns.

To swap a sample costs about as much as a dozen cheap turns, so such lanes had better wait for each
other. The entry gives up at the first group that goes on for longer, and the usual one takes the
rest of that tile. So a wrong guess costs little.
"""

from collections.abc import Callable
from dataclasses import replace

from hawk.codegen.analysis import Analysis, cost
from hawk.ir.nodes import Const, Loop, Op, Region, Var
from hawk.ir.types import Type
from hawk_host.runtime.jit import Library

#: What it costs to swap a sample, in the simple instructions of one that fill as much time.
_SWAP = 500
# By then the swaps have cost about what a compile does.
_WORTH_COMPILING = 1_000_000


def most_turns(analysis: Analysis) -> int:
    """How long its lanes may wait, or 0 if a group that gives up could not be run again."""
    if not analysis.refilled or analysis.changes_tables:
        return 0
    return _SWAP // max(cost(analysis.refilled.body), 16)


def cut_short(analysis: Analysis) -> tuple[Analysis, Loop]:
    """The program whose refilled loop ends after `most_turns`, and that loop."""
    program, loop = analysis.program, analysis.refilled
    assert loop is not None
    cap, is_less, limit = Const(Type.I64, most_turns(analysis)), Var(Type.BOOL), Var(Type.I64)
    short = loop._replace(limit=limit)
    capping = (
        Op("lt", (loop.limit, cap), (is_less,)),
        Op("select", (is_less, loop.limit, cap), (limit,)),
    )
    statements = (
        part
        for statement in program.body.statements
        for part in ((*capping, short) if statement is loop else (statement,))
    )
    body = Region(tuple(statements), program.body.yields)
    masked = Analysis(replace(program, body=body), refills=False)
    masked.used.add(short.results[0])
    return masked, short


class Brief:
    """Watches a kernel's runs, and has `compile` make the entry once that would have paid."""

    def __init__(self, turns: int, lanes: int, compile: Callable[[], Library]) -> None:
        self._turns, self._lanes, self._compile = turns, lanes, compile
        self._samples = self._address = 0

    def note(self, samples: int, ticks: int) -> None:
        if 2 * ticks * self._lanes < samples * self._turns:
            self._samples += samples

    def entry(self) -> int:
        """Its address, or 0."""
        if not self._address and self._samples >= _WORTH_COMPILING:
            library = vars(self).setdefault("_library", self._compile())  # threads may race here
            self._address = library.addresses["kernel"]
        return self._address
