"""Finds which `Param`s of a kernel are seeds, for those take more than an int64."""

from collections.abc import Iterable, Sequence

from hawk.arrays.seeds import seed_of
from hawk.ir import Op, Program, Role, Row, Slot, Type, Value, walk
from hawk.ir.dataflow import downstream, joins
from hawk.passes.draws import seeded_ops


class SeedParams:
    """The integer `Param`s of some programs, of which some may be seeds."""

    def __init__(self, slots: Iterable[Slot], programs: Sequence[Program]) -> None:
        self._names = [s.name for s in slots if s.role is Role.PARAM and s.type is Type.I64]
        self._programs = programs
        self._seeds: set[str] | None = None

    def _is_seed(self, name: str) -> bool:
        if self._seeds is None:
            self._seeds = {name for program in self._programs for name in _feeding_seeds(program)}
        return name in self._seeds

    def taken(self, given: dict[str, object]) -> dict[str, object]:
        """Gives the arguments with a number for each seed. A generator is drawn from here, once."""
        for name in self._names:
            value = given.get(name, 0)
            if not (type(value) is int and value <= Type.I64.highest) and self._is_seed(name):
                given[name] = seed_of(value)
        return given


def _feeding_seeds(program: Program) -> Iterable[str]:
    """Names the slots from which integer arithmetic makes a seed."""
    sources: list[tuple[Value, Value | Row]] = []
    for statement in walk(program.body):
        sources += ((variable, value) for value, variable in joins(statement))
        if isinstance(statement, Op) and statement.name != "draw":
            row = [statement.attribute] if isinstance(statement.attribute, Row) else []
            integers = (result for result in statement.results if result.type.is_integer)
            sources += ((one, x) for one in integers for x in (*statement.operands, *row))
    seeds = (op.operands[-1] for op in seeded_ops(program.body))
    return (found.slot for found in downstream(seeds, sources) if isinstance(found, Row))
