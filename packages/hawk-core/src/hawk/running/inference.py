"""Infers from all the planes of a launch its device, its number of samples and its precision."""

import numpy as np

from hawk.arrays.reading import parts
from hawk.backend import Backend, Device
from hawk.backend.device import device_of, on_host
from hawk.errors import BadData, BadType, BadValue
from hawk.groups import whole_of
from hawk.ir import Array, Role, Type
from hawk.passes.schedule import RESUMED
from hawk.running.planes import Plane, Use

# A fault's sample shares a word with the fault's number.
_MAX_SAMPLES = 1 << 42
_KINDS = {"f": "float", "i": "int", "u": "uint"}


def common_device(
    who: str, planes: list[Plane], use: Use, backend: Backend
) -> tuple[Device | None, object]:
    """Gives the one device of the planes, and the first array there. A param may lie anywhere."""
    planes = [plane for plane in planes if plane.slot.role is not Role.PARAM]
    far = [plane for plane in planes if device_of(plane.array)]
    # An empty array has no address by which to tell its device, so it goes with the others.
    far.sort(key=lambda plane: not plane.array.size)
    device = device_of(far[0].array) if far else backend.default_device()
    if device is None:
        return None, None
    for plane in planes:
        here = device_of(plane.array)
        if here and here is not device and plane.array.size:
            raise BadValue(
                f"{who}: {far[0].slot.name!r} is on {device} and {plane.slot.name!r} is on {here}; "
                "move them to one device"
            )
        is_array = isinstance(plane.value, np.ndarray) or not plane.is_literal or plane.has_samples
        if use is Use.HOLD and is_array and not here:
            raise BadValue(
                f"{plane.name} is in main memory, and bind keeps your arrays rather than copies; "
                f"move it to {device}"
            )
    return device, far[0].value if far else None


def common_samples(who: str, planes: list[Plane], asked: int | None) -> int:
    """Gives the number of samples, which all the planes and `samples=` must have."""
    lengths = [
        (repr(whole_of(p.slot.name)), int(p.array.shape[-1])) for p in planes if p.has_samples
    ]
    if asked is not None:
        lengths.insert(0, ("samples=", asked))
    if not lengths:
        raise BadType(f"{who}: no argument has an axis of samples; pass an array, or samples=")
    (first, samples), *others = lengths
    for name, length in others:
        if length != samples:
            raise BadValue(
                f"{who}: {name} has {length} samples, but {first} has {samples}; "
                "give all the same length, or a single value to share"
            )
    if samples > _MAX_SAMPLES:
        raise BadValue(f"{who}: {samples} samples are too many for one launch; run them in shards")
    return samples


def common_precision(who: str, planes: list[Plane], use: Use) -> tuple[Type, str]:
    """Gives the precision that the arrays for float declarations choose, and why.

    Integers promote float32 as they do in NumPy. One number has no say, whoever holds it.
    """
    arrays = [
        plane
        for plane in planes
        if plane.slot.type.is_float
        and plane.array.ndim
        and not plane.is_literal
        and plane.slot.role is not Role.PARAM
    ]
    floats = [plane for plane in arrays if plane.array.dtype.kind == "f"]
    if not floats:
        return Type.F64, "that is the default"
    outputs = {plane.array.itemsize: plane for plane in floats if plane.is_output}
    if len(outputs) > 1:
        a, b = (f"{p.slot.name!r} is {p.array.dtype}" for p in [*outputs.values()][:2])
        raise BadData(f"{who}: the outputs are of mixed precision: {a} and {b}; convert one")
    for plane in floats:
        if plane.array.itemsize != 4:
            return Type.F64, _holding(plane)
    # float32 holds every integer of 8 or 16 bits.
    arrays += [plane for plane in planes if _is_list_of_arrays(plane)]
    wide = [p for p in arrays if p.array.dtype.kind in "iu" and p.array.itemsize > 2]
    if outputs and any(plane.slot in RESUMED for plane in planes):
        wide = []  # a resumed run keeps the precision of its state
    elif outputs and use is not Use.READ:
        # Outputs in place cannot widen, so they are refused only if an integer would be rounded.
        wide = [plane for plane in wide if not _fits_float32(on_host(plane.array))]
    if wide:
        names = " and ".join(repr(plane.slot.name) for plane in wide)
        return Type.F64, (
            f"{_holding(wide[0])}, which float32 would round; "
            f"to compute in float32, convert {names} to float32 yourself"
        )
    return Type.F32, "all float arrays are"


def _is_list_of_arrays(plane: Plane) -> bool:
    is_listed = plane.is_literal and plane.has_samples and plane.slot.type.is_float
    return is_listed and any(getattr(part, "ndim", 0) for part in parts(plane.value))


def _fits_float32(integers: Array) -> bool:
    return max(-int(integers.min(initial=0)), int(integers.max(initial=0))) <= 1 << 24


def _holding(plane: Plane) -> str:
    # Printing a dtype itself takes microseconds, and every launch comes this way.
    dtype = plane.array.dtype
    return f"{plane.slot.name!r} is {_KINDS[dtype.kind]}{8 * dtype.itemsize}"
