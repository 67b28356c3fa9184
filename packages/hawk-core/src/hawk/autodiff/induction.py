"""Finds the integers that a loop carries and that its iteration's number tells.

A checkpoint is each sample's own, so an index from one would cost a vector a gather. Counters, and
the places of arrays that swap, stay the same in all lanes if they are computed instead.
"""

from collections.abc import Sequence

from hawk.ir import Loop, Value
from hawk.ir.builder import Builder
from hawk.ir.terms import Term
from hawk.passes.conditions import Conditions


class Induction:
    """The integers of one loop's state that grow by a constant, or that change places."""

    def __init__(self, loop: Loop) -> None:
        conditions, (again, *following) = Conditions(loop.body), loop.body.yields
        places: dict[Value, int] = {value: i for i, value in enumerate(loop.arguments[1:])}
        counters = conditions.counters(loop).items()
        self.steps = {places[v]: steps.start for v, steps in counters if steps.start == steps[-1]}
        known = conditions.implied(again, True, {})
        sources = [places.get(conditions.resolved(value, known)) for value in following]
        #: For a place: those whose first values it holds in turn.
        self.cycles: dict[int, list[int]] = {}
        for value, place in places.items():
            cycle, source = [place], sources[place]
            while value.type.is_integer and source is not None and source not in cycle:
                cycle.append(source)
                source = sources[source]
            if source == place and len(cycle) > 1:
                self.cycles[place] = cycle

    def state(
        self, builder: Builder, number: Value, first: Sequence[Value], kept: Sequence[Value]
    ) -> list[Value]:
        """Writes the state at the start of an iteration. The rest of it is as it was `kept`."""
        state = [*kept]
        for place, step in self.steps.items():
            count = Term(builder, builder.op("convert", number, type=first[place].type))
            state[place] = (Term(builder, first[place]) + count * step).value
        for place, cycle in self.cycles.items():
            own, state[place] = Term(builder, number), first[place]
            turn = own - own.quotient(len(cycle)) * len(cycle)
            for i, source in enumerate(cycle[1:], 1):
                state[place] = builder.select(turn.eq(i).value, first[source], state[place])
        return state
