"""Cells: `(1,)` arrays that hold a guard or a count, and are read when a launch reaches them."""

import numpy as np

from hawk.arrays import in_place
from hawk.errors import BadData
from hawk.ir import Array

EXAMPLE = "a cell such as np.ones(1, np.int64)"
COUNTS = tuple(map(np.dtype, (np.int64, np.int32, np.uint32)))


def guard_cell(what: str, value: object, remedy: str) -> Array:
    cell = in_place(what, value, remedy)
    if cell.dtype.kind not in "biu" or cell.shape != (1,):
        raise BadData(
            f"{what} is {cell.dtype} of shape {cell.shape}, not one integer or bool; {remedy}"
        )
    return cell


def count_cell(what: str, value: object) -> Array:
    cell = in_place(what, value, f"pass {EXAMPLE}")
    if cell.dtype not in COUNTS or cell.shape != (1,):
        raise BadData(
            f"{what} is {cell.dtype} of shape {cell.shape}, not one int64, int32 or uint32; "
            f"pass {EXAMPLE}"
        )
    return cell
