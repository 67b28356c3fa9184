"""The 64-bit words in device memory through which a kernel gets all that it works on.

A kernel's one argument is the address of its block. So a graph's nodes never change: a new param
or step is a new word.
"""

import enum

from hawk.codegen import layout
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


class BlockLayout:
    """Where each slot's words lie in a program's block: a param's values, or an array's layout."""

    def __init__(self, program: Program) -> None:
        self.slots, self.size = program.slots, int(Header.SIZE)
        self.places: dict[str, range] = {}
        for slot in program.slots:
            count = len(slot.rows) if slot.role is Role.PARAM else layout.word_count(slot)
            self.places[slot.name] = range(self.size, self.size + count)
            self.size += count
