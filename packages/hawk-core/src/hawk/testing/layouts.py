"""Cases: how arrays lie in memory, and how many samples they hold."""

from collections.abc import Iterator

import numpy as np

from hawk.ir import Array, Program, Role, Slot, Type
from hawk.passes.schedule import single_launch
from hawk.testing import kernels
from hawk.testing.judging import Case, in_each_precision
from hawk.testing.subject import Subject, kernel_of

#: Around the widths of vectors, warps and blocks.
SIZES = 0, 1, 2, 3, 7, 8, 9, 15, 17, 31, 32, 33, 63, 64, 65, 127, 129, 257, 1025


def _copied_to(target: Array, array: Array) -> Array:
    target[...] = array
    return target


def _backwards(slot: Slot, array: Array) -> Array:
    return _copied_to(np.flip(np.empty_like(array)), array) if array.ndim else array


def _spaced(slot: Slot, array: Array) -> Array:
    return _copied_to(np.empty((*array.shape, 3), array.dtype)[..., 1], array)


def _transposed(slot: Slot, array: Array) -> Array:
    return np.array(array, order="F")


def _shared(slot: Slot, array: Array) -> Array:
    is_input = slot.role in (Role.INPUT, Role.SERIES)
    return np.broadcast_to(array[..., :1], array.shape) if is_input else array


def _unaligned(slot: Slot, array: Array) -> Array:
    packed = np.empty(array.shape, [("pad", np.uint8), ("item", array.dtype)])
    return array if slot.role is Role.MUTABLE_TABLE else _copied_to(packed["item"], array)


def _as_given(slot: Slot, array: Array) -> Array:
    return array


#: Layouts that keep an array's numbers, and that any device takes.
LAYOUTS = _as_given, _backwards, _spaced, _transposed


def _mixture(n: int) -> dict[str, object]:
    rng = np.random.default_rng(6)
    shapes = {"a": (2, 3, n), "v": (3, n), "scale": (3,), "grid": (4, 2, 3), "past": (3, 2, n)}
    return {name: rng.normal(size=shape) for name, shape in shapes.items()} | {
        "k": rng.integers(0, 40, n),
        "flag": rng.choice(np.array([0, 0, 1, 2, 255], np.uint8), n).view(bool),
        "count": rng.integers(0, 2**32, n),
        "log": np.zeros((2, n)),
        "seen": np.zeros((4, 2)),
        "done": rng.random(n) < 0.2,
        ".max_steps": 30,
    }


def _programs(on: Subject, precision: Type = Type.F64) -> tuple[Program, Program]:
    """The kernel with an argument of each kind: launched once, and stepped until it is done."""
    once = on.lowered(single_launch(kernel_of(kernels.mixture).program), precision)
    return once, on.stepping([kernels.mixture], precision)


def _strides(precision: Type, on: Subject) -> None:
    for program in _programs(on, precision):
        # A device takes only aligned arrays, so it gets another layout in place of that one.
        last = _spaced if on.device else _unaligned
        for layout in _backwards, _spaced, _transposed, _shared, last:
            on.launch(program, 70, _mixture(70), layout=layout)


def _sizes(on: Subject) -> None:
    for program in _programs(on):
        for n in SIZES:
            on.launch(program, n, _mixture(n))


def _reruns(on: Subject) -> None:
    """One task runs many times, each over some of its samples and at a later step."""
    for program in _programs(on):
        on.launch(program, 200, _mixture(200), counts=[33, 0, 150, 1])


def cases() -> Iterator[Case]:
    yield from in_each_precision("layouts", _strides, quick=True)
    yield Case("layouts/sizes", _sizes)
    yield Case("layouts/reruns", _reruns)
