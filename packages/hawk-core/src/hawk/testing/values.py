"""The numbers on which arithmetic tends to go wrong."""

import numpy as np

from hawk.ir import Array, Type

TYPES: list[Type] = [type for type in Type if type is not Type.FLOAT]
#: How many samples the planes of `operands` have.
COUNT = 1200


def awkward(type: Type) -> Array:
    """Gives the zeros, limits and other special values of a type."""
    if type is Type.BOOL:
        return np.array([False, True])
    if type.is_integer:
        whole = [0, 1, 2, -1, -7, 31, 32, 63, 64, 2**24 + 1, 2**53 + 1, type.lowest, type.highest]
        return np.array([type.wrap(value) for value in whole], type.dtype)
    limits = np.finfo(type.dtype)
    values = [0, 0.5, 1, 1 + limits.eps, 2.5, 1 / 3, 2.0**31, 2.0**32, 2.0**63, 2.0**64, np.inf]
    values += [limits.max, limits.smallest_subnormal, limits.tiny]
    return np.array([*values, *(-value for value in values), np.nan], type.dtype)


def _ordinary(type: Type, count: int, rng: np.random.Generator) -> Array:
    """Draws values. A third are random bits, so of any size; the rest are of everyday sizes."""
    bits = np.frombuffer(rng.bytes(count * type.dtype.itemsize), type.dtype)
    if type is Type.BOOL:
        return bits.view(np.uint8) < 128
    near = rng.uniform(-1, 1, count) * rng.choice([1, 4, 30, 800], count)
    near = near if type.is_float else near.astype(np.int64)
    return np.where((np.arange(count) % 3 == 0) & (bits == bits), bits, near.astype(type.dtype))


def operands(type: Type) -> list[Array]:
    """Makes three planes. The first two hold each pair of awkward values, then ordinary ones."""
    rng, values = np.random.default_rng(1), awkward(type)
    pairs = [plane.ravel() for plane in np.meshgrid(values, values)]
    planes = [*pairs, rng.choice(values, len(values) ** 2)]
    return [np.concatenate([plane, _ordinary(type, COUNT - len(plane), rng)]) for plane in planes]
