"""Translates the user's functions to small kernels, and again only if what they read changes."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from eagle.ode.arguments import State, are_numbers
from eagle.ode.clock import narrow, time_type
from eagle.ode.events import Function, Listed, functions_of
from eagle.ode.parameters import SCALAR, Parameters, declared, parameters_of, underlying
from eagle.ode.slots import WHO
from eagle.plans.inspection import counted
from hawk import Kernel
from hawk.arrays import structured
from hawk.errors import BadType, BadValue, CompileError, HawkError
from hawk.generating import Regrouping, fingerprint, kernel_of, require, sources_of
from hawk.groups import COMPLEX, PARTS, whole_of
from hawk.ir import Role, Slot, Type, ops_named, to_text
from hawk.math import vec
from hawk.running import draws

TIME, STATE = "_t_", "_y_"
_MOST_KEPT = 64
#: The latest translations, by all that they depend on.
_KEPT: dict[Hashable, "Functions"] = {}
# A larger argument is no vector, whatever its user thought.
_LARGEST_WHOLE = 4096


class Surface(NamedTuple):
    """An event with a gap. `number` counts through `until` and `events`, and `place` the latter."""

    gap: Kernel
    direction: float
    action: Kernel | None
    #: At which crossing it stops, or 0 for none.
    terminal: int
    number: int
    place: int
    #: Whether the gap reads the time.
    is_timed: bool


class Timetable(NamedTuple):
    """A schedule, whose action also takes the place of its time, before the arguments."""

    action: Kernel
    place: int


@dataclass(frozen=True)
class Functions:
    """Each kernel takes the time, the state, and then the `args`."""

    slope: Kernel = field(compare=False)
    surfaces: tuple[Surface, ...] = field(compare=False)
    timetables: tuple[Timetable, ...] = field(compare=False)
    parameters: Parameters = field(compare=False)
    state: State
    #: All that they do, by which a solver that was made before is found again.
    text: str

    @property
    def args(self) -> tuple[Slot, ...]:
        return self.parameters.slots

    @property
    def width(self) -> int:
        return self.state.width

    @property
    def kernels(self) -> list[Kernel]:
        found = [self.slope, *(one.action for one in self.timetables)]
        return found + [k for one in self.surfaces for k in (one.gap, one.action) if k]

    @property
    def places(self) -> list[int]:
        """The places in `events`."""
        recorded = [one.place for one in self.surfaces if one.place >= 0]
        return sorted([*recorded, *(one.place for one in self.timetables)])


def translated(
    f: Function, items: list[Listed], state: State, args: Sequence[Any], precision: Type
) -> Functions:
    """Translates `f` and the events, for this state and for these arguments."""
    roots: list[object] = [f, *(function for _, function, _ in functions_of(items))]
    slots, values = None, args
    if any(map(_may_be_group, args)):  # then the values have a say in the slots
        parameters = _declared(f, items, args)
        slots, values = parameters.slots, [*parameters.given(args).values()]
        roots += (group.cls for group in parameters.groups.values())
    seen = fingerprint(*roots)
    forms = ((item[:4], item.g is None, item.action is None) for item in items)
    plain = tuple(map(are_numbers, values)) if precision is Type.F32 else len(args)
    key = seen, state.components, state.is_complex, slots, plain, precision, *forms
    if not (found := _KEPT.pop(key, None)):
        found = _explained(f, items, state, args, precision)
        if precision is Type.F32 and (timed := _with_exact_times(found, args)) != found.args:
            exact = found.parameters._replace(slots=timed)
            found = _Translator(state, exact, precision).functions(f, items)
    if seen is not None:
        _KEPT[key] = found  # as the latest
        for oldest in [*_KEPT][:-_MOST_KEPT] if len(_KEPT) > _MOST_KEPT else ():
            _KEPT.pop(oldest, None)
    return found


def _may_be_group(value: object) -> bool:
    if type(value) is float:
        return False
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "cV"
    is_listed = type(value) in (list, tuple)
    return structured.is_complex(value) if is_listed else type(value) is not int


def _declared(f: Function, items: list[Listed], args: Sequence[Any]) -> Parameters:
    declaring = [item for item in items if item.place >= 0]
    return declared([("f", f, 2), *functions_of(declaring)], args)


def _with_exact_times(functions: Functions, args: Sequence[Any]) -> tuple[Slot, ...]:
    """Widens the plain numbers that meet the float64 time, as in `t > start` or `w * t`."""
    timed: set[str] = set()
    for body in (kernel.program.body for kernel in functions.kernels):
        widened = (op for op in ops_named(body, "convert") if op.results[0].type is Type.F64)
        for names in sources_of(body, (op.operands[0] for op in widened)):
            timed |= set() if STATE in names else names
    given = functions.parameters.given(args)
    return tuple(
        slot._replace(type=Type.F64)
        if slot.name in timed and _is_real(slot) and are_numbers(given.get(slot.name))
        else slot
        for slot in functions.args
    )


def _is_real(slot: Slot) -> bool:
    return slot.type is Type.FLOAT and not slot.name.endswith(PARTS)


def _explained(
    f: Function, items: list[Listed], state: State, args: Sequence[Any], precision: Type
) -> Functions:
    """Translates. An error gets a note on each usual mistake that would explain it."""
    parameters, shape = _declared(f, items, args), state.shape
    slots = parameters.slots

    def passes(width: int, slots: Sequence[Slot]) -> bool:
        try:
            trial = parameters._replace(slots=(*slots,))
            _Translator(replace(state, components=width), trial, precision).functions(f, items)
        except HawkError:
            return False
        return True

    try:
        return _Translator(state, parameters, precision).functions(f, items)
    except CompileError as error:
        values = [*map(parameters.given(args).get, (slot.name for slot in slots))]
        # SciPy passes an argument whole, so its users meet "a float" where they gave none.
        wholes = [_as_whole(slot, value) for slot, value in zip(slots, values, strict=True)]
        trials = [[*slots[:i], whole, *slots[i + 1 :]] for i, whole in enumerate(wholes) if whole]
        trials.append([whole or slot for slot, whole in zip(slots, wholes, strict=True)])
        mended = next((t for t in trials if t != [*slots] and passes(shape[0], t)), slots)
        notes = [*_taken_for_floats(slots, values, mended)]
        if [parameter.name for parameter in parameters_of("f", f, 2, len(args))][1:2] == ["t"]:
            notes += ["f gets the time first; write f(t, y, *args), where odeint has f(y, t)"]
        elif shape[0] != shape[-1] <= _LARGEST_WHOLE and passes(shape[-1], slots):
            notes += [f"y has the length {shape[0]} of y0's first axis; put the samples last"]
        error.args = ("\n".join([str(error), *notes]),)
        raise


def _as_whole(slot: Slot, value: object) -> Slot | None:
    """Declares an argument that has no declaration as what SciPy would pass, if a kernel can."""
    if slot != SCALAR.slot(slot.name):
        return None
    if isinstance(value, Integral):
        return slot._replace(type=Type.I64)
    is_array = isinstance(value, list | tuple) or hasattr(value, "shape")
    shape = (
        tuple(getattr(value, "shape", None) or np.array(value, object).shape) if is_array else ()
    )
    if math.prod(shape) > _LARGEST_WHOLE:
        return slot._replace(role=Role.TABLE, axes=len(shape))
    return slot._replace(shape=shape) if shape and math.prod(shape) else None


def _taken_for_floats(
    slots: Sequence[Slot], values: Sequence[Any], mended: Sequence[Slot]
) -> Iterator[str]:
    for slot, value, better in zip(slots, values, mended, strict=True):
        if better.type is not slot.type:
            remedy = "declare it in f as Index to keep it an integer"
        elif better != slot:
            remedy = "declare it in f as Vector[W], Matrix[R, C] or Table[Scalar] to pass it whole"
        elif not isinstance(value, int | float | list | tuple) and not hasattr(value, "shape"):
            remedy = "let f take anything else from a closure or a global"
        else:
            continue
        yield f"{whole_of(slot.name)!r} in args is one float for each sample; {remedy}"


class _Translator:
    """Makes the kernels for a state of some form."""

    def __init__(self, state: State, parameters: Parameters, precision: Type) -> None:
        self.state, self.parameters = state, parameters
        self.width, self.args = state.components, parameters.slots
        time = Slot(TIME, Role.INPUT, time_type(precision))
        self.variables = time, Slot(STATE, Role.INPUT, Type.FLOAT, (state.width,))

    def functions(self, f: Function, items: list[Listed]) -> Functions:
        slope, count = self._kernel("f", f, gives_state=True)
        if count != self.width:
            raise BadValue(
                f"{WHO}: f returns {counted(count, 'value')}, but y0 has {self.width} components; "
                "return a slope for each, or mend y0, which is (W,) or (W, n) with the samples last"
            )
        surfaces, timetables, texts = [], [], [to_text(slope.program)]
        for number, item in enumerate(items):
            gap, action = item.g and self._gap(item.what, item.g), self._action(item)
            if gap:
                is_timed = TIME in gap.program.slots_read()
                own = item.direction, action, item.terminal, number, item.place, is_timed
                surfaces.append(Surface(gap, *own))
            elif action:
                timetables.append(Timetable(action, item.place))
            texts += [str(item[:4]), *(to_text(k.program) if k else "-" for k in (gap, action))]
        return Functions(
            slope, (*surfaces,), (*timetables,), self.parameters, self.state, "".join(texts)
        )

    def _gap(self, what: str, g: Function) -> Kernel:
        gap, count = self._kernel(what, g, gives_state=False)
        if count != 1:
            raise BadValue(f"{WHO}: {what} returns {count} values; give each its own event")
        for op in ops_named(gap.program.body, "convert"):
            if op.results == gap.program.body.yields and op.operands[0].type is Type.BOOL:
                raise BadType(
                    f"{WHO}: {what} returns a bool; return a number that crosses zero, "
                    "as y[0] - limit for y[0] > limit"
                )
        return gap

    def _action(self, item: Listed) -> Kernel | None:
        if item.action is None:
            return None
        what, place = f"the action of {item.what}", Slot("_k_", Role.INPUT, Type.I64)
        action, count = self._kernel(
            what, item.action, *([] if item.g else [place]), gives_state=True
        )
        if count != self.width:
            raise BadValue(
                f"{WHO}: {what} returns {counted(count, 'value')}, but y0 has {self.width} "
                "components; return the whole new state"
            )
        return action

    def _kernel(
        self, what: str, function: Function, *extra: Slot, gives_state: bool
    ) -> tuple[Kernel, int]:
        """Gives a function's kernel, which returns a vector, and the length of that."""
        parameters_of(what, function, 2 + len(extra), len(self.parameters.names))
        width, must = self.width, f"{what} must be Python that returns a number or a flat sequence"
        is_complex, groups = self.state.is_complex, {**self.parameters.groups}
        groups |= {STATE: COMPLEX} if is_complex else {}
        state = [self.variables[1]._replace(name=name) for name in self.state.names(STATE)]
        regrouped = Regrouping([*state, *extra, *self.args], groups)
        has_parts = is_complex and gives_state
        remedy = "make y0 complex" if gives_state else "return its .real, .imag or abs"

        def call(*given: Any) -> Any:
            parts = (given[1][:width], given[1][width:]) if is_complex else given[1:2]
            result = function(given[0], *regrouped(*parts, *given[2:]))
            require(result is not None, f"{must}, not None")
            # SciPy lets a single equation return `[-k * y]`, which is 1 by 1.
            # And SymPy's vectors are columns.
            is_column = width == 1 or (np.ndim(result) == 2 and np.shape(result)[1] == 1)
            require(is_column or np.ndim(result) < 2, f"{must}, not one of several axes")
            row = np.ravel(result) if is_column else result
            require(
                has_parts or not np.iscomplexobj(row), f"{what} returns a complex value; {remedy}"
            )
            return narrow(vec(np.real(row), np.imag(row)) if has_parts else vec(row))

        name, slots = getattr(function, "__name__", what), [*self.variables, *extra, *self.args]
        try:
            kernel = kernel_of(call, name, (), slots, checked=True)
        except CompileError as error:
            if error.has_place:
                raise
            code = getattr(underlying(function), "__code__", None)
            place = f"{code.co_filename}:{code.co_firstlineno}" if code else WHO
            raise CompileError(f"{place}: {error}") from error.__cause__
        if op := next(iter(draws.seeded_ops(kernel.program.body)), None):
            raise BadValue(
                f"{op.location}: {what} draws random numbers, which no step size can follow; "
                "pass draws in args, or step it with eagle.simulate"
            )
        if not (results := kernel.program.slots_of(Role.RESULT)):
            *_, op = ops_named(kernel.program.body, "check")
            raise BadValue(f"{op.location}: {what} raises on every path; let some path return")
        return kernel, results[0].shape[0] // (2 if has_parts else 1)
