"""The user's functions as small kernels. Each call translates them, and so reads their globals."""

import functools
import inspect
import re
import reprlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

import hawk
from hawk import Kernel
from hawk.errors import BadType, BadValue, CompileError, can_call
from hawk.generating import Generic, kernel_of
from hawk.ir import Role, Slot, Type, ops_named, to_text
from hawk.math import isfinite, mat, vec, where
from hawk.running import Declaration, Signature, draws

WHO = "eagle.ode.solve"
_Function = Callable[..., Any]
_PREFIX = "_d_"
_SCALAR = Declaration(Role.INPUT, Type.FLOAT)
_DECLARATIONS = {
    name: value for name, value in vars(hawk).items() if isinstance(value, Declaration | Generic)
}


class Event(NamedTuple):
    """`gradient` is the vjp of `gap` by the time and the state, where a reverse will need it."""

    gap: Kernel
    direction: float
    gradient: Kernel | None = None


@dataclass(frozen=True)
class Equations:
    """Each kernel takes the time, each component of the state, and then the arguments.

    `columns` are the jvps of `slope` by the time and by each component, for a stiff method.
    """

    slope: Kernel = field(compare=False)
    events: tuple[Event, ...] = field(compare=False)
    args: tuple[Slot, ...]
    #: All that they do, by which a solver that was made before is found again.
    text: str
    columns: tuple[Kernel, ...] = field(default=(), compare=False)

    @property
    def variables(self) -> list[str]:
        slots = Signature.of(self.slope).slots
        return [slot.name for slot in slots[: len(slots) - len(self.args)]]

    def derived(self, *, is_stiff: bool, is_recorded: bool) -> "Equations":
        """Gives the equations with the derivatives that a solve needs."""
        names, events = self.variables, self.events
        columns = [hawk.diff.jvp(self.slope, name, _PREFIX) for name in names if is_stiff]
        if is_recorded:
            events = tuple(
                e._replace(gradient=hawk.diff.vjp(e.gap, names, _PREFIX)) for e in events
            )
        return replace(self, events=events, columns=tuple(columns))

    def linearised(self, t: Any, y: Any, args: Sequence[Any]) -> tuple[Any, Any]:
        """Gives df/dt and df/dy, in a kernel.

        An infinite one, as of `sqrt(y)` at 0, counts as 0. The step control makes up for that.
        """
        columns = [column(t, *y, *args, 1.0) for column in self.columns]
        drift, *by_state = [where(isfinite(column), column, 0.0) for column in columns]
        return drift, mat(by_state).T


def translated(
    f: _Function, until: object, width: int, values: Sequence[Any], taken: Collection[str]
) -> Equations:
    """Translates `f` and the events for a state of `width`. No argument gets a `taken` name."""
    args = _declared(f, len(values), taken)
    try:
        return _equations(f, until, width, args)
    except CompileError as error:
        reason, notes = str(error).partition("\n")[0], list[str]()
        # SciPy passes an argument whole, so its users meet "a float" where they gave none.
        if re.search(r"\b(float|integers?)\b", reason):
            notes += _taken_for_floats(args, values)
        if [parameter.name for parameter in _parameters("f", f, len(args))][1:2] == ["t"]:
            notes += ["f gets the time first; write f(t, y, *args), where odeint has f(y, t)"]
        elif re.search(rf"vector of {width}\b|with size {width}\b", reason):
            notes += [f"y has the length {width} of y0's first axis; put the samples last"]
        error.args = ("\n".join([str(error), *notes]),)
        raise


def _taken_for_floats(args: Sequence[Slot], values: Sequence[Any]) -> Iterator[str]:
    for slot, value in zip(args, values, strict=True):
        if slot != _SCALAR.slot(slot.name) or isinstance(value, float):
            continue
        if isinstance(value, Integral):
            remedy = "declare it in f as Index to keep it an integer"
        elif isinstance(value, list | tuple) or hasattr(value, "shape"):
            remedy = "declare it in f as Vector[W], Matrix[R, C] or Table[Scalar] to pass it whole"
        else:
            remedy = "let f take anything else from a closure or a global"
        yield f"{slot.name!r} in args is one float for each sample; {remedy}"


def _equations(f: _Function, until: object, width: int, args: tuple[Slot, ...]) -> Equations:
    slope = _kernel("f", f, width, args)
    (result,) = slope.program.slots_of(Role.RESULT)
    if result.shape != (width,):
        raise BadValue(
            f"{WHO}: f returns {result.shape[0]} values, but y0 has {width} components; return a "
            "slope for each, or mend y0, which is (W,) or (W, n) with the samples last"
        )
    functions = [until] if can_call(until) else () if until is None else until
    if not isinstance(functions, list | tuple):
        raise BadType(f"{WHO}: until is {reprlib.repr(until)}; give functions g(t, y, *args)")
    events = tuple(_event(f"until[{i}]", g, width, args) for i, g in enumerate(functions))
    texts = (f"{event.direction} {to_text(event.gap.program)}" for event in events)
    return Equations(slope, events, args, "".join([to_text(slope.program), *texts]))


def _declared(f: _Function, count: int, taken: Collection[str]) -> tuple[Slot, ...]:
    """Makes a slot for each argument, by the name and the annotation that `f` gives it."""
    parameters = _parameters("f", f, count)[2:]
    slots = []
    for i in range(count):
        name, annotation = f"args[{i}]", None
        if i < len(parameters):
            name = name if parameters[i].name in taken else parameters[i].name
            annotation = _evaluated(f, parameters[i])
        annotation = (
            annotation.bare or annotation if isinstance(annotation, Generic) else annotation
        )
        if isinstance(annotation, Generic):
            raise BadType(
                f"{WHO}: f has {name!r} as a bare {annotation}; write {annotation.example}"
            )
        declaration = annotation if isinstance(annotation, Declaration) else _SCALAR
        if declaration.role.is_written:
            raise BadType(f"{WHO}: f has {name!r} as {declaration}, but may only read; drop that")
        slots.append(declaration.slot(name))
    return tuple(slots)


def _parameters(what: str, function: object, count: int) -> list[inspect.Parameter]:
    if not can_call(function) or isinstance(function, Kernel):
        raise BadType(
            f"{WHO}: {what} is {reprlib.repr(function)}; give a plain function of (t, y, *args)"
        )
    try:
        signature = inspect.signature(function)
        signature.bind(*range(2 + count))
    except (TypeError, ValueError) as error:
        raise BadType(
            f"{WHO}: {what} cannot take t, y and the {count} in args ({error}); make them agree"
        ) from None
    kinds = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    return [parameter for parameter in signature.parameters.values() if parameter.kind in kinds]


def _underlying(function: Any) -> Any:
    """Finds the plain function behind a partial, a wrapper or a callable object, if any."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _underlying(function.func)
    return function if inspect.isroutine(function) else function.__call__


def _evaluated(f: _Function, parameter: inspect.Parameter) -> object:
    """Evaluates an annotation. One that fails is a mere hint, unless it names a declaration."""
    annotation = parameter.annotation
    names = {**_DECLARATIONS, "hawk": hawk, **getattr(_underlying(f), "__globals__", {})}
    for _ in range(2):  # it may be in quotes as well
        if not isinstance(annotation, str):
            break
        try:
            annotation = eval(annotation, names)
        except Exception as error:
            if _DECLARATIONS.keys() & re.findall(r"\w+", annotation):
                raise BadType(
                    f"{WHO}: f has {parameter.name!r} as {annotation}, which fails ({error}); "
                    "use only numbers and global names in a postponed annotation"
                ) from None
            return None
    return annotation


def _for_user(error: CompileError, what: str, function: _Function) -> CompileError:
    """Rewords an error without our own line that calls `function`."""
    text = str(error).partition(f"\ncalled from {__file__}")[0]
    if text.startswith(__file__):
        code = getattr(_underlying(function), "__code__", None)
        place = f"{code.co_filename}:{code.co_firstlineno}" if code else WHO
        # Where there is no source, hawk offers to take a text, which `solve` does not.
        reason = text.splitlines()[0].partition(": ")[2].partition(", or pass its text")[0]
        if "source" not in reason:
            reason = f"{what} must be Python that returns a number or a flat sequence: {reason}"
        text = f"{place}: {reason}"
    return CompileError(text)


def _kernel(what: str, function: _Function, width: int, args: Sequence[Slot]) -> Kernel:
    def call(*values: Any) -> Any:
        result = function(values[0], vec(*values[1 : width + 1]), *values[width + 1 :])
        # SciPy lets a single equation return `[-k * y]`, which is 1 by 1.
        return vec(np.ravel(result) if width == 1 and result is not None else result)

    variables = [_SCALAR.slot(name) for name in ("_t_", *(f"_y{i}_" for i in range(width)))]
    name = getattr(function, "__name__", what)
    try:
        kernel = kernel_of(call, name, (), [*variables, *args], checked=True)
    except CompileError as error:
        raise _for_user(error, what, function) from error.__cause__
    if op := next(iter(draws.seeded_ops(kernel.program.body)), None):
        raise BadValue(
            f"{op.location}: {what} draws random numbers, which no step size can follow; "
            "pass draws in args, or step it with eagle.simulate"
        )
    return kernel


def _event(what: str, g: _Function, width: int, args: Sequence[Slot]) -> Event:
    _parameters(what, g, len(args))
    direction = getattr(g, "direction", 0)
    if not isinstance(direction, Real) or direction != direction:
        raise BadValue(f"{WHO}: {what}.direction is {direction!r}; give 1, -1, or 0 for both")
    if getattr(g, "terminal", True) != 1:
        raise BadValue(f"{WHO}: {what}.terminal is set, but every event stops its sample; drop it")
    gap = _kernel(what, g, width, args)
    (result,) = gap.program.slots_of(Role.RESULT)
    if result.shape != (1,):
        raise BadValue(f"{WHO}: {what} returns {result.shape[0]} values; give each its own event")
    for op in ops_named(gap.program.body, "convert"):
        if op.results == gap.program.body.yields and op.operands[0].type is Type.BOOL:
            raise BadType(
                f"{WHO}: {what} returns a bool; return a number that crosses zero, "
                "as y[0] - limit for y[0] > limit"
            )
    return Event(gap, float(direction))
