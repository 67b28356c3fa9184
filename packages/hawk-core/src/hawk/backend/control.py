"""The words that a running launch shares with its caller."""

import ctypes


class ControlBlock(ctypes.Structure):
    """Cancellation, progress and the first fault of a launch. Native code gets its address.

    - `cancel`: the caller makes it non-zero. Every loop polls it and ends; a sample that was cut
      short stores nothing.
    - `progress`: the backend adds the samples that it has finished.
    - `fault`: the least of `sample << FAULT_BITS | number` over all reported faults, where `sample`
      counts from the start of the launch. It is `NO_FAULT` until there is one.
    """

    FAULT_BITS = 20
    NO_FAULT = 2**63 - 1

    # `cancel` has a cache line to itself: loops read it while other threads write the rest.
    _fields_ = (
        ("_before", ctypes.c_int64 * 7),
        ("cancel", ctypes.c_int64),
        ("_between", ctypes.c_int64 * 7),
        ("progress", ctypes.c_int64),
        ("fault", ctypes.c_int64),
    )
    cancel: int
    progress: int
    fault: int

    def __init__(self) -> None:
        super().__init__(fault=self.NO_FAULT)

    @classmethod
    def offset(cls, word: str) -> int:
        """Where a word lies, in bytes from the block's address."""
        return int(getattr(cls, word).offset)

    def reset(self) -> None:
        self.cancel, self.progress, self.fault = 0, 0, self.NO_FAULT

    def report(self, sample: int, number: int) -> None:
        """Record a fault from Python. Native code takes an atomic minimum instead."""
        self.fault = min(self.fault, sample << self.FAULT_BITS | number)

    def first_fault(self) -> tuple[int, int] | None:
        """The lowest sample with a fault, and the fault's number."""
        return None if self.fault == self.NO_FAULT else divmod(self.fault, 1 << self.FAULT_BITS)
