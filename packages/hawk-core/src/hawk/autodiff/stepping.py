"""Turns derivatives into steps of a simulation, which advance the state and its tangents together.

Alone, a `jvp` only reads the state, so a loop over it would stay at the first step.
"""

from collections.abc import Callable, Collection, Sequence

from hawk.autodiff.effects import changes, contested
from hawk.autodiff.forward import with_tangents
from hawk.autodiff.request import Request
from hawk.definition import Definition, Like, Lineage, Signature
from hawk.errors import BadType, BadValue
from hawk.ir import Program, Region, Role
from hawk.ir.nodes import slots_stored
from hawk.passes.derived_draws import DrawRelation, draw_relation
from hawk.passes.draws import count_draws

_WHO = "eagle.simulate"


def _are_steps(kernels: Sequence[Definition]) -> bool:
    """Tells whether the derivatives among them are of steps, and not mere functions of the state.

    The gradient of a potential, which another kernel of the list uses as a force, is of no step.
    """
    derivatives = [kernel for kernel in kernels if Lineage.of(kernel).steps]
    plain = [kernel.program for kernel in kernels if kernel not in derivatives]
    if not derivatives or not plain:
        return bool(derivatives)
    originals = [Lineage.of(kernel).original or kernel.program for kernel in kernels]
    read = {name for original in originals for name in original.slots_read()}
    read |= {original.mask.name for original in originals if original.mask}
    if any(read & _written_by_original(kernel) for kernel in derivatives):
        return True
    for kernel in derivatives:
        if Lineage.of(kernel).steps[-1].mode == "jvp" and read.isdisjoint(_written(kernel.program)):
            _require_constant_inputs(kernel.program, plain)
    return False


def _written_by_original(derivative: Definition) -> set[str]:
    """Gives the slots that a derivative's original writes."""
    if original := Lineage.of(derivative).original:
        return _written(original)
    # Without the original, go by the defaults: what it wrote starts as zeros here. Its state has a
    # derivative that changes in place.
    defaults, program = Signature.of(derivative).defaults, derivative.program
    outputs = {
        name for name, value in defaults.items() if value is False or isinstance(value, Like)
    }
    return outputs - _written(program) | _written(program) & program.slots_read()


def _require_constant_inputs(observer: Program, others: Sequence[Program]) -> None:
    """Refuses a `jvp` that only observes a changing state, whose tangent may be meant or not."""
    for other in others:
        if changed := observer.slots_read().intersection(_state(other)):
            name = min(changed)
            raise BadValue(
                f"{_WHO}: {observer.name!r} reads {name!r}, which {other.name!r} changes with no "
                f"tangent; pass the jvp of {other.name!r} too, or to hold {name!r} fixed, "
                "call the derivative on the result"
            )


def with_state_tangents(
    kernels: Sequence[Definition], merge: Callable[[Sequence[Program]], Program] | None = None
) -> Sequence[Definition]:
    """Gives the kernels that advance the state of these, and its tangents.

    A kernel that is no derivative gets tangents too, unless it names one and so manages them.
    With `merge` there is one kernel, whose tangents are those of what that makes of the originals.
    """
    if not _are_steps(kernels):
        return [_defined(kernels[0], merge([k.program for k in kernels]))] if merge else kernels
    kernels = _without_repeats(kernels)
    programs = [*map(_original, kernels)]
    derived = {place: steps for place, (_, steps) in enumerate(map(Lineage.of, kernels)) if steps}
    (prefixes, *others) = {tuple(step.prefix for step in steps) for steps in derived.values()}
    if others:
        raise BadValue(
            f"{_WHO}: the derivatives in the list differ in their order or their prefix; make each "
            "by the same calls of jvp"
        )
    tangents = {s.name for i in derived for s in kernels[i].program.slots}
    tangents -= {s.name for i in derived for s in programs[i].slots}
    tangents |= {prefixes[0] + name for i in derived for name in _floats(programs[i])}
    plain = [place for place in range(len(kernels)) if place not in derived]
    for place in plain:
        _require_own_step(programs[place], [programs[i] for i in derived], tangents, prefixes[0])
    followers = [i for i in plain if tangents.isdisjoint(s.name for s in programs[i].slots)]
    places = [*derived, *followers]
    if merge:
        if aware := [programs[i].name for i in plain if i not in followers]:
            raise BadValue(
                f"{_WHO}: {aware[0]!r} uses tangents, and refine_stop must make them itself; "
                "leave it out, and use the tangents of the result"
            )
        kernels, programs, places = kernels[:1], [merge(programs)], [0]

    for order, prefix in enumerate(prefixes):
        varied = {name for steps in derived.values() for name in steps[order].inputs}
        varied |= {name for i in places for name in _state(programs[i])}
        for place in places:
            programs[place] = _advancing(programs[place], varied, prefix)
    return [*map(_defined, kernels, programs)]


def _without_repeats(kernels: Sequence[Definition]) -> list[Definition]:
    """Makes one step of a derivative and then its original, at the original's place and draws."""
    kernels = [*kernels]
    for place in range(len(kernels) - 1):
        first, second = kernels[place : place + 2]
        if draw_relation(first, second) is DrawRelation.DERIVED:
            idle = Program(first.program.name, (), Region((), ()), ())
            kernels[place : place + 2] = Definition(idle, Signature(idle.name, (), (), {})), first
    return kernels


def _original(kernel: Definition) -> Program:
    """Gives the program that a `jvp` was made of, or a plain kernel's own."""
    (original, steps), name = Lineage.of(kernel), kernel.program.name
    if any(step.mode == "vjp" for step in steps):
        raise BadType(
            f"{_WHO}: {name!r} is a vjp, which takes the steps from the last to the first; "
            "simulate its original with record=True, and pass result.record to eagle.diff.reverse"
        )
    if original is None:
        raise BadType(
            f"{_WHO}: {name!r} is a derivative from an artifact that lacks its original, so it "
            "cannot advance the state; build the artifact again, or take jvp of the original"
        )
    return original


def _require_own_step(
    plain: Program, originals: Sequence[Program], tangents: Collection[str], prefix: str
) -> None:
    """Refuses a kernel that would advance the state a second time, or without its tangents."""
    written = _written(plain)
    is_aware = any(slot.name in tangents for slot in plain.slots)
    for name in _state(plain):
        if is_aware and prefix + name in tangents and prefix + name not in written:
            raise BadValue(
                f"{_WHO}: {plain.name!r} uses tangents and changes {name!r}, but not "
                f"{prefix + name!r}; change that too, or split the kernel in two"
            )
        for original in originals:
            if not is_aware and name in _state(original) and plain.slots_read() & {*_floats(plain)}:
                raise BadValue(
                    f"{_WHO}: the jvp of {original.name!r} advances {name!r} itself, and so does "
                    f"{plain.name!r}; leave {plain.name!r} out of the list, or if it is a further "
                    "step, pass its jvp"
                )


def _floats(program: Program) -> list[str]:
    """Gives the names of its float arguments."""
    return [s.name for s in program.slots if s.type.is_float and s.role is not Role.RESULT]


def _written(program: Program) -> set[str]:
    """Gives the names of the slots that it stores to or changes."""
    return slots_stored(program) | {slot for slot, _ in changes(program.body)}


def _state(program: Program) -> list[str]:
    """Gives the floats that it may write, but for tables of extremes, which have no tangents."""
    mutable = {slot.name for slot in program.slots if slot.role.is_mutable} - contested(program)
    return [name for name in _floats(program) if name in mutable]


def _advancing(program: Program, varied: Collection[str], prefix: str) -> Program:
    """Gives the program that also advances the tangents of its state."""
    inputs = {name: prefix + name for name in _floats(program) if name in varied}
    outputs = {name: prefix + name for name in _state(program)}
    if not outputs:
        return program
    return with_tangents(count_draws(program), Request(f"{program.name}_jvp", inputs, outputs))


def _defined(kernel: Definition, program: Program) -> Definition:
    """Gives a kernel of the program that is called as `kernel` is. A new table starts as zeros."""
    if program is kernel.program:
        return kernel
    signature = Signature.of(kernel)
    tables = [slot.name for slot in program.slots if slot.axes and slot.role.is_written]
    zeros = {
        name: Like(model)
        for name in tables
        for model in tables
        if name not in signature.names and model in signature.names and name.endswith(model)
    }
    defaults = {**zeros, **signature.defaults}
    return Definition(program, signature._replace(slots=program.slots, defaults=defaults))
