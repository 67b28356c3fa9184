"""Makes of an `f` that jumps the kernels that hold its choices, and that tell when they change.

Each takes a reference point, where `f` makes its choices, and other points, where it follows those.
A choice has one or two margins, which are above 0 for as long as it is right.
"""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from eagle.ode import crossings
from eagle.ode.clock import TIME_EPS
from hawk import Kernel
from hawk.generating import (
    Builder,
    Jump,
    JumpKind,
    Lockstep,
    Part,
    Term,
    Watches,
    inline,
    kernel_from,
    kernel_of,
    peak_operand,
)
from hawk.ir import TRUE, Array, Const, Loop, Op, Program, Role, Slot, Type, Value, walk

#: The bits of all the switches. Beyond 63, several share one.
ALL = -1
#: The margin of a choice that holds by a tie. Those that have changed have none above 0.
_TIE = 1e-37
_Operands = Sequence[Sequence[Value]]
_Met = tuple[Sequence[Value], Sequence[Value]]


class Scan(NamedTuple):
    """The least margin, at three points of a step, of the choices that have changed by its end."""

    first: float
    middle: float
    last: float
    verdict: int


class Crossing(NamedTuple):
    """What holds at a switch once some of its `changes` are made."""

    slope: Array
    #: The margin of the next change, and the bits of all the switches that change.
    margin: float
    bits: int
    changes: int


class Probes(NamedTuple):
    """The kernels that find pulses in tables.

    They take the start, the nodes, the end, whether the tables may be uneven, and the arguments.
    """

    #: The slope at the end.
    plain: Kernel
    #: The same, with each table's greatest deviation added to its value. Then the most that the
    #: mean deviation is of that, and of the value.
    stirred: Kernel


class Holding(NamedTuple):
    """The kernels beside the slope, and what is known of the switches."""

    #: Takes the start, the nodes, the end as the tolerance could move it, and the end. Then the
    #: bits of the loose switches, the precision's eps, and the arguments.
    scan: Kernel
    #: Takes the start, the point of a switch, the loose bits, how many changes to make, and those.
    crossing: Kernel
    #: The bits of each kind of switch, and of those that follow the time alone.
    kinds: Mapping[JumpKind, int]
    timed: int
    #: Without any, there are only peaks to look out for.
    has_choices: bool
    has_only_kinks: bool
    is_timed: bool
    is_linear: bool
    may_tie: bool
    #: None unless `f` looks up a table by the time.
    probes: Probes | None


def held(
    program: Program, jumps: Mapping[Value, Jump], watches: Watches | None
) -> tuple[Kernel, Holding]:
    """Gives the slope that holds, and the rest. The program's first result is the slope.

    That slope takes a point, the reference, the bits of the loose switches, and the arguments.
    """
    choices = {value: jump for value, jump in jumps.items() if jump.is_choice}
    found = [*choices.values()]
    has_loop = any(isinstance(statement, Loop) for statement in walk(program.body))
    holding = Holding(
        _Scanner(program, jumps).kernel(),
        _Crosser(program, choices).kernel(),
        kinds={kind: _bits(jump for jump in found if jump.kind is kind) for kind in JumpKind},
        timed=_bits(jump for jump in found if jump.is_timed),
        has_choices=bool(found),
        has_only_kinks=all(jump.kind is JumpKind.KINK for jump in found),
        is_timed=all(jump.is_timed for jump in found),
        is_linear=all(jump.is_linear and jump.is_choice for jump in jumps.values()),
        may_tie=has_loop or len(found) > 1,
        probes=watches and Probes(*(_Prober(watches, stirs=x).kernel() for x in (False, True))),
    )
    return _Holder(program, choices).kernel(), holding


def _bits(jumps: Iterable[Jump]) -> int:
    return sum({1 << jump.number % 63 for jump in jumps})


def _narrowed(builder: Builder, value: Value) -> Term:
    return Term(builder, builder.op("convert", value, type=Type.FLOAT))


class _Choice:
    """One instance of a jump, with the choice that it makes at the reference."""

    def __init__(self, builder: Builder, op: Op, reference: Sequence[Value]) -> None:
        self.builder, self.name = builder, op.name
        self.held = self.made_at(reference)

    def _terms(self, operands: Sequence[Value]) -> list[Term]:
        return [Term(self.builder, value, operands[0].type) for value in operands]

    def made_at(self, operands: Sequence[Value]) -> Term:
        """Gives the choice: a bool, a whole number or a sign."""
        a, *others = self._terms(operands)
        match self.name, others:
            case "abs", _:  # at 0 it makes none, and so has its usual slope
                return a.eq(0).select(math.nan, a.apply("copysign", 1, swap=True))
            case "copysign", [b]:
                return b.apply("copysign", 1, swap=True)
            case "fmod", [b]:
                return ((a - a.fmod(b)) / b).rint()
        return a.apply("floordiv" if self.name == "mod" else self.name, *others)

    def result(self, operands: Sequence[Value]) -> Term:
        """Gives what the operation would, if it made the held choice."""
        a, *others = self._terms(operands)
        if self.name in ("mod", "fmod"):
            return self.held.eq(0).select(a, (-self.held).fma(others[0], a))
        if self.name == "abs":
            return a * self.held
        return a.copysign(self.held) if self.name == "copysign" else self.held

    def mean(self, operands: Sequence[Value]) -> Term:
        """Gives what has the slopes of a rounding or a remainder over many of its stairs."""
        a, *others = self._terms(operands)
        if self.name in ("mod", "fmod"):
            return 0.5 * (others[0] if self.name == "mod" else others[0].copysign(a))
        return a / others[0] if others else a

    def margins(self, operands: Sequence[Value]) -> list[Term]:
        """Gives how far the operands are from each place where the held choice ends."""
        (a, *others), k = self._terms(operands), self.held
        match self.name, others:
            case "lt" | "le", [b]:
                found = [k.select(b - a, a - b)]
            case "copysign" | "abs", _:
                found = [(others or [a])[0] * k]
            case "floordiv" | "mod", [b]:
                found = [(-k).fma(b, a) / b, (k + 1).fma(b, -a) / b]
            case "floor", _:
                found = [a - k, k + 1 - a]
            case "ceil", _:
                found = [a - (k - 1), k - a]
            case "rint", _:
                found = [a - (k - 0.5), k + 0.5 - a]
            case _:  # towards zero
                x = a / others[0] if others else a
                found = [x - k.le(0).select(k - 1, k), k.lt(0).select(k, k + 1) - x]
        return [_narrowed(self.builder, margin.value) for margin in found]

    def is_number(self, operands: Sequence[Value]) -> Term:
        """Whether the operands tell a choice. One of NaN never switches, and is never held."""
        margin = self.margins(operands)[0]
        return margin.eq(margin)

    def has_changed(self, operands: Sequence[Value]) -> Term:
        made = self.made_at(operands)
        return made.xor(self.held) if made.value.type is Type.BOOL else made.ne(self.held)


class _Writer:
    """Writes a kernel that runs `f` at several points."""

    def __init__(self, program: Program, jumps: Mapping[Value, Jump]) -> None:
        self.program, self.jumps, self.builder = program, jumps, Builder()
        self.variables, self.slots = program.slots[:2], list[Slot]()
        self.slope = program.slots_of(Role.RESULT)[0]
        #: What it returns: each slot, with the values of its rows unless it is in memory.
        self.results: dict[Slot, Sequence[Value]] = {}

    def take(self, name: str, type: Type) -> Term:
        """Adds a slot, and gives its value."""
        self.slots.append(slot := Slot(name, Role.INPUT, type))
        return Term(self.builder, self.builder.op("load", type=type, attribute=slot.rows[0]))

    def point(self, suffix: str) -> dict[str, Slot]:
        """Adds the slots of a time and a state, and gives them by the names that they stand for."""
        added = {slot.name: slot._replace(name=slot.name + suffix) for slot in self.variables}
        self.slots += added.values()
        return added

    def returning(self, point: Mapping[str, Slot], name: str) -> dict[str, Slot]:
        """Gives a point whose slope is the result of this name."""
        return {**point, self.slope.name: self.slope._replace(name=name)}

    def run(self, lockstep: Lockstep) -> None:
        """Writes the copies of `f`, and notes the lead's slope if that is a result."""
        stored = zip(self.program.stores, lockstep.run(self.program), strict=True)
        if slot := lockstep.lead.slots.get(self.slope.name):
            self.results[slot] = [value for row, value in stored if row.slot == self.slope.name]

    def is_held(self, jump: Jump, loose: Term, choice: _Choice, *points: Sequence[Value]) -> Term:
        is_held = (loose & _bits([jump])).eq(0)
        for operands in points:
            is_held &= choice.is_number(operands)
        return is_held

    def followed(self, op: Op, choice: _Choice, where: Term, operands: Sequence[Value]) -> Value:
        """Gives an operation's result: by the held choice `where` that counts, else by its own."""
        own = Term(self.builder, self.builder.copy(op, operands)[0])
        return where.select(choice.result(operands), own).value

    def finished(self, *numbers: Value) -> Kernel:
        """Gives the kernel, which returns any slope and then these numbers."""
        results = self.results
        for number in numbers:
            results[Slot(f"return.{len(results)}", Role.RESULT, number.type)] = [number]
        args = (s for s in self.program.slots[len(self.variables) :] if s.role is not Role.RESULT)
        body = self.builder.block.region([value for values in results.values() for value in values])
        rows = tuple(row for slot, values in results.items() if values for row in slot.rows)
        return kernel_from(Program(self.program.name, (*self.slots, *args, *results), body, rows))


class _Holder(_Writer):
    """Writes the slope. It faults only while the held choices are those that it would make."""

    def kernel(self) -> Kernel:
        point, reference = self.point(""), self.point("reference_")
        self.loose = self.take("_loose_", Type.I64)
        points = reference, self.returning(point, "return")
        self.run(Lockstep(self.builder, self.jumps, points, self.meet, [TRUE], has_effects=True))
        return self.finished()

    def meet(self, jump: Jump, op: Op, operands: _Operands, state: Sequence[Value]) -> _Met:
        reference, point = operands
        choice = _Choice(self.builder, op, reference)
        is_held = self.is_held(jump, self.loose, choice, reference, point)
        agrees = Term(self.builder, state[0]) & ~(is_held & choice.has_changed(point))
        result = self.followed(op, choice, is_held, point)
        if jump.kind is JumpKind.STAIR:
            is_loose = self.loose.ne(ALL) & (self.loose & _bits([jump])).ne(0)
            own = Term(self.builder, result)
            result = is_loose.select(own.surrogate(choice.mean(point)), own).value
        results = self.builder.copy(op, reference)[0], result
        return results, [agrees.value]


class _Scanner(_Writer):
    """Writes the kernel that gives a `Scan`."""

    def kernel(self) -> Kernel:
        points = [self.point(f"{i}_") for i in range(len(crossings.NODES) + 3)]
        self.loose = self.take("_loose_", Type.I64)
        self.eps = self.take("_eps_", Type.FLOAT)
        state = [*[Const(Type.FLOAT, math.inf)] * 3, Const(Type.I64, crossings.STRAIGHT)]
        self.run(lockstep := Lockstep(self.builder, self.jumps, points, self.meet, state))
        return self.finished(*lockstep.state)

    def meet(self, jump: Jump, op: Op, operands: _Operands, state: Sequence[Value]) -> _Met:
        if not jump.is_choice:
            return self._meet_peak(jump, op, operands, state)
        first, early, middle, late, wobbled, last = operands
        choice = _Choice(self.builder, op, first)
        *least, verdict = (Term(self.builder, value) for value in state)
        is_held = self.is_held(jump, self.loose, choice, first)
        is_crossed = is_held & choice.is_number(last) & choice.has_changed(last)
        ends = choice.margins(last)
        is_second = ends[-1].lt(ends[0])
        for i, point in enumerate((first, middle, last)):
            margins = choice.margins(point)
            margin = is_second.select(margins[-1], margins[0])
            margin = choice.has_changed(point).select(
                margin.lt(0).select(margin, 0), margin.le(_TIE).select(_TIE, margin)
            )
            least[i] = (is_crossed & margin.lt(least[i])).select(margin, least[i])

        if not jump.is_linear:
            eps = self.eps if first[0].type is Type.FLOAT else TIME_EPS
            rounding = eps * _narrowed(self.builder, last[0]).abs()
            points = wobbled, first, early, middle, late, last
            for other, *values in zip(*map(choice.margins, points), strict=True):
                tolerance = 16 * ((other - values[-1]).abs() + rounding)
                own = self._judged(_verdict_of_margin, *values, tolerance, self.eps)
                verdict = (is_held & verdict.lt(own)).select(own, verdict)
        results = [
            self.followed(op, choice, is_held & choice.is_number(point), point)
            for point in operands[1:]
        ]
        return [*self.builder.copy(op, first), *results], [x.value for x in (*least, verdict)]

    def _meet_peak(self, jump: Jump, op: Op, operands: _Operands, state: Sequence[Value]) -> _Met:
        picked = (peak_operand(op, point) for point in (*operands[:-2], operands[-1]))
        values = [_narrowed(self.builder, value) for value in picked if value]
        judge = _verdict_of_exponent if jump.kind is JumpKind.EXPONENT else _verdict_of_divisor
        own, verdict = self._judged(judge, *values), Term(self.builder, state[-1])
        results = [self.builder.copy(op, point)[0] for point in operands]
        return results, [*state[:-1], verdict.lt(own).select(own, verdict).value]

    def _judged(self, judge: Callable[..., int], *numbers: Term) -> Term:
        program = _program_of(judge, len(numbers))
        given = zip(program.slots, numbers, strict=False)
        (found,) = inline(self.builder, program, {s.rows[0]: x.value for s, x in given}).values()
        return Term(self.builder, found)


def _verdict_of_margin(*numbers: float) -> int:
    return crossings.shape_of(numbers[:-2]).verdict(*numbers[-2:])


def _verdict_of_exponent(*values: float) -> int:
    return crossings.shape_of(values).verdict_as_exponent()


def _verdict_of_divisor(*values: float) -> int:
    return crossings.shape_of(values).verdict_as_divisor()


@functools.cache
def _program_of(judge: Callable[..., int], count: int) -> Program:
    slots = [Slot(f"x{i}", Role.INPUT, Type.FLOAT) for i in range(count)]
    return kernel_of(judge, "judge", (), slots, checked=False).program


class _Prober(_Writer):
    """Writes one of the `Probes`. It holds the choices of the start, as the step did."""

    def __init__(self, watches: Watches, *, stirs: bool) -> None:
        super().__init__(watches.program, watches.jumps)
        self.parts, self.stirs = watches.parts, stirs

    def kernel(self) -> Kernel:
        *points, last = (self.point(f"{i}_") for i in range(len(crossings.NODES) + 2))
        points.append(self.returning(last, "return.0" if self.stirs else "return"))
        self.is_uneven = self.take("_uneven_", Type.BOOL)
        state = [Const(Type.FLOAT, 0)] * 3
        self.run(lockstep := Lockstep(self.builder, self.jumps, points, self.meet, state))
        return self.finished(*lockstep.state[: 2 if self.stirs else 0])

    def meet(self, jump: Jump, op: Op, operands: _Operands, state: Sequence[Value]) -> _Met:
        part = self.parts.get(op.results[0])
        if part is None:
            first, *others = operands
            choice = _Choice(self.builder, op, first)
            is_held = [choice.is_number(first) & choice.is_number(point) for point in others]
            results = map(functools.partial(self.followed, op, choice), is_held, others)
            return [*self.builder.copy(op, first), *results], state
        *earlier, own = (point[0] for point in operands)
        if self.stirs and part is Part.RESULT:
            own, state = self._stirred(operands[-1], state)
        elif self.stirs and part is Part.EVENNESS:
            own = self.builder.select(self.is_uneven.value, own, Const(Type.FLOAT, 1))
        elif self.stirs:
            own = self._bound(part, [*earlier, own], is_linear=jump.is_linear)
        return [*earlier, own], state

    def _bound(self, part: Part, places: Sequence[Value], *, is_linear: bool) -> Value:
        terms = [Term(self.builder, place, place.type) for place in places]
        low = functools.reduce(lambda a, b: b.lt(a).select(b, a), terms)
        high = functools.reduce(lambda a, b: a.lt(b).select(b, a), terms)
        # A place that may turn back goes further between the nodes than at them.
        margin = (high - low) * (0.0 if is_linear else 0.5)
        return (low - margin if part is Part.LOW else high + margin).value

    def _stirred(
        self, operands: Sequence[Value], state: Sequence[Value]
    ) -> tuple[Value, Sequence[Value]]:
        value, peak, mean = (Term(self.builder, x, x.type) for x in operands[:3])
        *greatest, phase = (Term(self.builder, x) for x in state)
        for i, whole in enumerate((peak, value)):
            share = _narrowed(self.builder, (mean / whole.abs()).value)
            greatest[i] = greatest[i].lt(share).select(share, greatest[i])
        # Each look-up has a weight of its own, so that those of one pulse cannot cancel.
        phase = phase + 0.618034
        phase = phase - phase.floor()
        weight = self.builder.op("convert", (phase + 0.5).value, type=operands[0].type)
        stirred = value + peak * Term(self.builder, weight)
        return stirred.value, [term.value for term in (*greatest, phase)]


class _Crosser(_Writer):
    """Writes the kernel that gives a `Crossing`.

    One copy at the switch holds all the old choices, and so finds those that change of themselves.
    The lead makes the first few of those changes, and any that follow from them.
    """

    def kernel(self) -> Kernel:
        start, point = self.point("start_"), self.point("")
        self.loose, self.made = (self.take(name, Type.I64) for name in ("_loose_", "_made_"))
        state = Const(Type.FLOAT, 0), Const(Type.I64, 0), Const(Type.I64, 0)
        points = start, point, self.returning(point, "return.0")
        self.run(lockstep := Lockstep(self.builder, self.jumps, points, self.meet, state))
        return self.finished(*lockstep.state)

    def meet(self, jump: Jump, op: Op, operands: _Operands, state: Sequence[Value]) -> _Met:
        start, old, lead = operands
        choice = _Choice(self.builder, op, start)
        margin, bits, changes = (Term(self.builder, value) for value in state)
        is_held = self.is_held(jump, self.loose, choice, start, old)
        has_changed = is_held & choice.has_changed(old)
        now, then = choice.margins(old), choice.margins(start)
        own, first = (now[-1].lt(now[0]).select(found[-1], found[0]) for found in (now, then))
        # One that a new branch brings into play may have changed long before.
        is_change = has_changed & (changes.eq(0) | own.abs().le(first * 2.0**-16))
        is_next = is_change & changes.eq(self.made)
        changes = is_change.select(changes + 1, changes)
        results = (
            *self.builder.copy(op, start),
            self.followed(op, choice, is_held, old),
            self.followed(op, choice, has_changed & self.made.lt(changes), lead),
        )
        following = (
            is_next.select(own, margin),
            has_changed.select(bits | _bits([jump]), bits),
            changes,
        )
        return results, [term.value for term in following]
