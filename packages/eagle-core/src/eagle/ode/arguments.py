"""Reads the arguments of `solve` that have several forms."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eagle.ode.methods.protocol import Method
from eagle.ode.slots import WHO
from eagle.plugins import are_plain
from eagle.wrapping import Call
from hawk.arrays import as_array, is_literal, shape_of, structured
from hawk.errors import BadValue
from hawk.groups import PARTS
from hawk.ir import Role, Slot, Type

# More components than this are likelier to be samples.
_WIDEST = 10_000
# A stiff step may have to factor a dense matrix, which takes the cube of this many operations.
_WIDEST_STIFF = 1000
_NUMBERS = frozenset({float, int, np.float64})
_Y0, _RTOL = (Slot(name, Role.INPUT, Type.FLOAT, (1,)) for name in ("y0", "rtol"))


def _stacked(y0: Any) -> Any:
    """Spreads components such as `[heights, 0]`, where a number serves all the samples."""
    is_mixed = isinstance(y0, list | tuple) and {*map(type, y0)} > {np.ndarray}
    if not is_mixed or not are_plain(y0):
        return y0
    arrays = [part for part in y0 if type(part) is np.ndarray]
    if len({part.shape for part in arrays}) > 1 or any(isinstance(p, list | tuple) for p in y0):
        return y0
    return [part if type(part) is np.ndarray else np.full(arrays[0].shape, part) for part in y0]


def _is_flat(value: Any) -> bool:
    """Whether it is a plain list of numbers, whose shape needs no array."""
    return type(value) in (list, tuple) and _NUMBERS.issuperset(map(type, value))


def are_numbers(value: Any) -> bool:
    """Whether it is one or more of Python's numbers, which take any precision that is asked."""
    return type(value) in _NUMBERS or _is_flat(value)


@dataclass(frozen=True)
class State:
    """The form of `y0`. A solver has the real parts of a complex one, and then the imaginary."""

    components: int
    is_complex: bool
    shape: tuple[int, ...] = field(compare=False)

    @property
    def width(self) -> int:
        """How many real numbers it has."""
        return 2 * self.components if self.is_complex else self.components

    def names(self, name: str) -> list[str]:
        """Names the slots or the outputs that hold a state, or its tangent."""
        own, tick, order = name.partition("'")
        return [own + part + tick + order for part in (PARTS if self.is_complex else [""])]


def initial(y0: Any, method: Method) -> tuple[State, dict[str, Any]]:
    """Gives the form of `y0`, and its arrays by the names of their slots."""
    y0 = _stacked(y0)
    parts = structured.complex_parts(f"{WHO}: 'y0'", y0) if structured.is_complex(y0) else [y0]
    shape = _state_shape(parts[0], method, len(parts))
    state = State(shape[0], len(parts) > 1, shape)
    return state, dict(zip(state.names("y0"), parts, strict=True))


def _state_shape(y0: Any, method: Method, parts: int) -> tuple[int, ...]:
    shape = (len(y0),) if _is_flat(y0) else shape_of(WHO, _Y0, y0)
    if len(shape) not in (1, 2) or not shape[0]:
        hint = "" if shape else ", so [y0] for one equation"
        raise BadValue(
            f"{WHO}: y0 has the shape {shape}; give (W,), or (W, n) with the samples last{hint}"
        )
    if shape[0] > _WIDEST // parts:
        raise BadValue(
            f"{WHO}: y0 has {shape[0]:,} components, and the most is {_WIDEST // parts:,}; if "
            f"those are samples, put them last: {'y0.T' if len(shape) == 2 else 'y0[None]'}"
        )
    if method.couplings and shape[0] > _WIDEST_STIFF // parts:
        raise BadValue(
            f"{WHO}: y0 has {shape[0]:,} components, and the most for a stiff method is "
            f"{_WIDEST_STIFF // parts:,}; use an explicit method, or split the system"
        )
    return tuple(map(int, shape))


def without_say(value: object) -> object:
    """Makes a list of times or tolerances, so that they have no say in the precision."""
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind in "biuf":
        return value.tolist()
    return value


def may_be_float32(value: object) -> bool:
    """Whether an argument could make the solve one of float32."""
    if type(value) is np.ndarray:
        return bool(value.dtype.kind == "f" and value.itemsize == 4)
    return type(value) not in _NUMBERS and not is_literal(value)


def count_samples(call: Call) -> int | None:
    """Gives the number of samples that some argument has, if any has that axis."""
    for name, value in call.arguments.items():
        slot = call.slots[name]
        is_one = type(value) in _NUMBERS or (bool(slot.shape or slot.axes) and _is_flat(value))
        if not is_one and call.has_samples(name):
            return call.shape(name)[-1]
    return None


def relative_tolerance(rtol: Any, width: int, call: Call) -> tuple[object, bool]:
    """Gives `rtol` as the kernel takes it, and whether it is by component. `call` has the rest."""
    shape = () if type(rtol) in _NUMBERS else shape_of(WHO, _RTOL, rtol)
    if len(shape) == 2 and shape[0] in (1, width):
        is_list = is_literal(rtol)
        array = as_array(WHO, _RTOL, rtol) if is_list else rtol
        if shape[0] == 1:
            return array[0].tolist() if is_list else array[0], False
        return (without_say(array[:, 0]) if shape[1] == 1 else rtol), True
    if len(shape) > 1:
        raise BadValue(
            f"{WHO}: 'rtol' has the shape {shape}; give a number, ({width},) by component, (n,) by "
            f"sample, or ({width}, n)"
        )
    if shape != (width,):
        return rtol, False
    samples = call.options["samples"] or count_samples(call)
    if width > 1 and samples == width:
        raise BadValue(
            f"{WHO}: rtol has {width} items, which could be by component or by sample; give it the "
            f"shape ({width}, 1) for components, or (1, {width}) for samples"
        )
    return without_say(rtol), True
