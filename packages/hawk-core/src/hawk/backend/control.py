"""The words that a running launch shares with its caller."""

import ctypes


class ControlBlock(ctypes.Structure):
    """Cancellation, progress and the first fault of a launch. Native code gets its address.

    Attributes:
        cancel: The caller makes it non-zero. Every loop polls it and ends, and a sample that was
            cut short stores nothing.
        progress: The backend adds the samples that it has finished.
        fault: The least of `sample << FAULT_BITS | number` over all reported faults, where
            `sample` counts from the start of the launch. It is `NO_FAULT` until there is one.

    Examples:
        >>> control = ControlBlock()
        >>> control.cancel, control.progress, control.fault == ControlBlock.NO_FAULT
        (0, 0, True)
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
        """Finds a word for native code.

        Args:
            word: "cancel", "progress" or "fault".

        Returns:
            Where it lies, in bytes from the block's address.

        Examples:
            >>> control = ControlBlock()
            >>> address = ctypes.addressof(control) + ControlBlock.offset("progress")
            >>> ctypes.c_int64.from_address(address).value = 64
            >>> control.progress
            64
        """
        return int(getattr(cls, word).offset)

    def reset(self) -> None:
        """Clears all three words for a new run.

        Examples:
            >>> control = ControlBlock()
            >>> control.cancel = 1
            >>> control.reset()
            >>> control.cancel
            0
        """
        self.cancel, self.progress, self.fault = 0, 0, self.NO_FAULT

    def report(self, sample: int, number: int) -> None:
        """Records a fault from Python. Native code takes an atomic minimum instead.

        Args:
            sample: The faulty sample, counted from the start of the launch.
            number: The operand of the operation `report`.

        Examples:
            >>> control = ControlBlock()
            >>> control.report(sample=9, number=1)
            >>> control.report(sample=4, number=2)
            >>> control.first_fault()
            (4, 2)
        """
        self.fault = min(self.fault, sample << self.FAULT_BITS | number)

    def first_fault(self) -> tuple[int, int] | None:
        """Reads the fault of the lowest sample that has one.

        Returns:
            That sample and the fault's number, or None if there is no fault.

        Examples:
            >>> print(ControlBlock().first_fault())
            None
        """
        return None if self.fault == self.NO_FAULT else divmod(self.fault, 1 << self.FAULT_BITS)
