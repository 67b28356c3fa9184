"""The names of a solver's arguments and outputs."""

WHO = "eagle.ode.solve"

#: The arguments that have no gradient, and those whose gradient is made only when it is named.
CONSTANTS = "rtol", "atol", "dt", "max_step", "tstops"
OPTIONAL = "t0", "t1", "t_eval"
RESULTS = "t_final", "y_final", "steps", "event", "status"
#: The outputs that are lists, with an array for each item of `events`.
BY_EVENT = "t_events", "y_events", "event_counts"
#: The names that no argument of `f` can have.
TAKEN = frozenset({*RESULTS, *CONSTANTS, *OPTIONAL, "y0", "max_steps", "y"})

#: Which samples have compensated sums. Only a solve that has some takes it.
COMPENSATED = ".compensated"
#: Whether any shared table that `f` looks up by the time may hide a pulse.
UNEVEN = ".uneven"
#: What only a derivative takes: a 0 whose tangent is the others' size, and how the solve ended.
UNIT, ENDED, STATUS = ".unit", ".ended", ".status"
#: Whether a sample has changed to the stiff method.
BECAME_STIFF = "return.was_stiff"
#: The errors of its attempts, and their count.
TAPE, ATTEMPTS = ".tape", "return.attempts"


def times(place: int) -> str:
    """Gives the name of the times of the schedule at a place in `events`."""
    return f"events[{place}].times"


def logs(place: int) -> tuple[str, str]:
    """Gives the names of the times and of the states that an item of `events` records."""
    return f"t_events[{place}]", f"y_events[{place}]"


def count(place: int) -> str:
    return f"event_counts[{place}]"


def holds_state(output: str) -> bool:
    """Whether an output, or a tangent of one, has the state's components as its first axis."""
    return output.partition("'")[0].partition("[")[0] in ("y_final", "y", "y_events")


def output_of(slot: str) -> str:
    """Gives the name of the output that a slot of the kernel holds."""
    name = slot.removeprefix("return.")
    return count(int(name.removeprefix("count"))) if name.startswith("count") else name
