"""The 64-bit words in device memory through which a kernel gets all that it works on.

A kernel's one argument is the address of its block. So a graph's nodes never change: a new param
or step is a new word.
"""

import enum

from hawk.codegen.layout import word_count
from hawk.ir import Program, Role


class Control(enum.IntEnum):
    """The words that all the launches of a run share. Loops poll CANCEL, on a line of its own."""

    CANCEL = 0
    PROGRESS = 16
    FAULT = 17
    CULPRIT = 18  # the block of the first launch to report a fault, or 0; FAULT is its own
    SIZE = 19


class Header(enum.IntEnum):
    """The first words of a block. The launch covers `*COUNT_AT` samples, from 0 to SAMPLES."""

    CONTROL = 0
    COUNT_AT = 1
    SAMPLES = 2
    FIRST_SAMPLE = 3
    STEP = 4
    COUNT = 5  # where COUNT_AT points, unless that is a cell of the user's
    CURSOR = 6  # the first sample that no warp has claimed
    SPARE = 7  # the item of an empty table
    SIZE = 8


def slot_words(program: Program) -> tuple[dict[str, range], int]:
    """Each slot's words (a param's values, or an array's layout), and the size of the block."""
    places, size = {}, int(Header.SIZE)
    for slot in program.slots:
        count = len(slot.rows) if slot.role is Role.PARAM else word_count(slot)
        places[slot.name], size = range(size, size + count), size + count
    return places, size
