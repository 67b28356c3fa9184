"""Binds compiled C to the arrays of a launch."""

import ctypes

import numpy as np

from hawk.backend import Arguments, Cache, ControlBlock, Task, ThreadedTask, dump
from hawk.ir import Program
from hawk_c import compiler
from hawk_c.emitter import Emitter

_Axes = ctypes.POINTER(ctypes.c_ssize_t)


class _Array(ctypes.Structure):
    _fields_ = ("data", ctypes.c_void_p), ("shape", _Axes), ("strides", _Axes)


class CExecutable:
    """The backend's `Executable`: a loaded C function that runs a launch."""

    def __init__(self, program: Program, cache: Cache) -> None:
        emitter = Emitter(program)
        self.slots, self.scratch_bytes = program.slots, emitter.scratch_bytes
        dump(program, "kernel.c", emitter.source)
        self.function = compiler.load(emitter.source, cache).run
        self.function.argtypes, self.function.restype = [ctypes.c_int64] * 9, None

    def bind(self, arguments: Arguments) -> Task:
        arrays = (_Array * len(self.slots))()
        for k, slot in enumerate(self.slots):
            array = arguments.arrays[slot.name]
            data = array.ctypes.data if array.size else None
            arrays[k] = _Array(data, array.ctypes.shape, array.ctypes.strides)
        # The samples run one after another, so they can share it. It may be too large for a stack.
        scratch = np.empty(self.scratch_bytes, np.uint8)
        block = ctypes.addressof(arguments.control)
        control = [block + ControlBlock.offset(word) for word in ("cancel", "progress", "fault")]

        def run(step: int, count: int) -> None:
            memory, first = (ctypes.addressof(arrays), scratch.ctypes.data), arguments.first_sample
            self.function(*memory, count, first, step, ControlBlock.FAULT_BITS, *control)

        return ThreadedTask(run, arguments.control)
