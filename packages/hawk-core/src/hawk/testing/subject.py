"""The backend under test. It is spoken to only through the protocol of `hawk.backend`."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from hawk.arrays import on_host
from hawk.arrays.reading import read
from hawk.backend import Arguments, Backend, Cache, ControlBlock, Executable
from hawk.backend.driving import drive
from hawk.ir import Array, Program, Role, Slot, Type
from hawk.kernels import Kernel, kernel
from hawk.library import routines
from hawk.passes import schedule
from hawk.passes.draws import POSITION
from hawk.passes.pipeline import lower
from hawk.passes.side_tables import CLAIMS, ORDERS, side_table_shapes, side_tables, workspaces
from hawk.running.compiling import prepasses_for, run_prepass
from hawk.testing.fences import Fenced

#: Neither is 0, and the first sample needs more than 32 bits.
FIRST_SAMPLE, STEP = 2**33 + 1000, 7

#: A kernel, or what `hawk.kernel` makes one of.
Source = Kernel | Callable[..., object] | str


@functools.cache
def kernel_of(source: Source) -> Kernel:
    """Translates a function or a text, once for all cases."""
    return kernel(source)


class Subject:
    """Runs a case's work on one backend, and notes the outcomes that are to be compared.

    Attributes:
        backend: The backend under test.
        device: Its default device, or None if it runs in main memory.

    Examples:
        >>> from hawk.interpreter import NumPyBackend
        >>> on = Subject(NumPyBackend())
        >>> on.backend.target, on.device
        ('numpy', None)
    """

    def __init__(self, backend: Backend) -> None:
        self.backend, self.device = backend, backend.default_device()
        self._notes: list[tuple[str, Array]] = []
        self._fences: list[tuple[str, Fenced]] = []
        self._executables: dict[Program, Executable] = {}

    def put(self, array: Array, name: str = "an array") -> Array:
        """Copies an array to where the backend runs. A write beside the copy fails the case.

        Args:
            array: An array in main memory.
            name: What a failure calls it.

        Returns:
            The copy, which has the same strides.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> on = Subject(NumPyBackend())
            >>> on.put(np.arange(6.0)[::2]).strides
            (16,)
        """
        self._fences.append((name, Fenced(self.device, array)))
        return self._fences[-1][1].array

    def note(self, name: str, value: Any) -> Array:
        """Has a value compared with the interpreter's, as it is now.

        Args:
            name: What a failure calls it.
            value: Numbers, or an array in any memory.

        Returns:
            Its copy in main memory.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> on = Subject(NumPyBackend())
            >>> on.note("counts", [1, 2])
            array([1, 2])
        """
        self._notes.append((name, np.array(on_host(read(name, value)))))
        return self._notes[-1][1]

    def finish(self) -> list[tuple[str, Array]]:
        """Ends the work. `Case.judge` calls this.

        Returns:
            Each note with its name, and then whether the bytes around each copy are intact.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> on = Subject(NumPyBackend())
            >>> x = on.put(np.zeros(2), "x")
            >>> on.finish()
            [('the fence around x', array(True))]
        """
        fences = [(f"the fence around {name}", np.array(f.is_intact())) for name, f in self._fences]
        return self._notes + fences

    def lowered(self, program: Program, precision: Type = Type.F64) -> Program:
        """Runs the passes that prepare a program for this backend.

        Args:
            program: A kernel's IR.
            precision: `Type.F64` or `Type.F32`.

        Returns:
            The program that `launch` and `compiled` take.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> on = Subject(NumPyBackend())
            >>> half = on.lowered(kernel_of("def half(x: Scalar): return x / 2").program)
            >>> half.slots[0].type is Type.F64
            True
        """
        return lower(program, precision, self.backend.native, routines)[0]

    def compiled(self, program: Program) -> Executable:
        """Has the backend compile a program, once.

        Args:
            program: A lowered program.

        Returns:
            The backend's executable.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> on = Subject(NumPyBackend())
            >>> half = on.lowered(kernel_of("def half(x: Scalar): return x / 2").program)
            >>> on.compiled(half) is on.compiled(half)
            True
        """
        if program not in self._executables:
            self._executables[program] = self.backend.compile(program, Cache())
        return self._executables[program]

    def call(
        self,
        kernel: Source,
        samples: int,
        given: Mapping[str, Any],
        precision: Type = Type.F64,
        **options: Any,
    ) -> dict[str, Array]:
        """Lowers a kernel, and launches it once.

        Args:
            kernel: A kernel, or the function or text of one.
            samples: How many samples there are.
            given: Each argument, by name.
            precision: `Type.F64` or `Type.F32`.
            **options: Those of `launch`.

        Returns:
            What `launch` does.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> on = Subject(NumPyBackend())
            >>> on.call("def half(x: Scalar): return x / 2", 2, {"x": [1, 3]})["return"]
            array([0.5, 1.5])
        """
        program = self.lowered(schedule.single_launch(kernel_of(kernel).program), precision)
        return self.launch(program, samples, given, **options)

    def stepping(self, kernels: Sequence[Source], precision: Type = Type.F64) -> Program:
        """Makes the program that steps each sample until it is done, or has made `.max_steps`.

        Args:
            kernels: The kernels of one step, in order.
            precision: `Type.F64` or `Type.F32`.

        Returns:
            A lowered program, for `launch`.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> on = Subject(NumPyBackend())
            >>> steps = on.stepping(["def halve(x: Mutable[Scalar], done: Terminated): x /= 2"])
            >>> on.launch(steps, 1, {"x": 8, ".max_steps": 3})["x"]
            array([1.])
        """
        programs = [kernel_of(kernel).program for kernel in kernels]
        slots = {s.name: s for program in programs for s in program.slots if not s.role.is_mask}
        return self.lowered(schedule.advance(programs, [*slots.values()], inplace=True), precision)

    def launch(
        self,
        program: Program,
        samples: int,
        given: Mapping[str, Any],
        *,
        counts: Sequence[int] | None = None,
        layout: Callable[[Slot, Array], Array] = lambda slot, array: array,
        unordered: Collection[str] = (),
    ) -> dict[str, Array]:
        """Binds a lowered program, runs it, and notes every array, inputs too.

        Args:
            program: A lowered program.
            samples: How many samples there are.
            given: Each argument, by name. A number stands for a plane of it.
            counts: For each run, over how many of the samples. By default there is one, over all.
            layout: A function that gives each slot's array another layout in memory.
            unordered: The names of arrays whose order is free. They are sorted first.

        Returns:
            The arrays by name, and under "fault" the first fault's sample and number, or -1s.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> on = Subject(NumPyBackend())
            >>> half = on.lowered(kernel_of("def half(x: Scalar): return x / 2").program)
            >>> on.launch(half, 2, {"x": 3})["return"]
            array([1.5, 1.5])
        """
        who, arrays = f"{program.name} of {samples} samples:", {}
        internal = _internal_arrays(program, samples, given)
        given = {**given, **internal}
        for slot in program.slots:
            array = layout(slot, _array(slot, samples, given))
            is_param = slot.role is Role.PARAM
            arrays[slot.name] = array if is_param else self.put(array, f"{who} {slot.name!r}")
        for prepass in prepasses_for(program, self.backend, Cache()):
            command = prepass.command(arrays, self.device)
            run_prepass(command, command.executable.bind(command.arguments))
        control = ControlBlock()
        arguments = Arguments(arrays, samples, FIRST_SAMPLE, control, self.device)
        task = self.compiled(program).bind(arguments)
        for step, count in enumerate([samples] if counts is None else counts, STEP):
            drive(task, (step, count), control)
            fault = self.note(f"{who} the fault", control.first_fault() or (-1, -1))
            self.note(f"{who} the progress", count if control.first_fault() else control.progress)

        for name in unordered:
            arrays[name] = np.sort(on_host(arrays[name]))
        # What is left in a workspace depends on the backend's schedule.
        noted = {k: self.note(f"{who} {k!r}", arrays[k]) for k in arrays if k not in internal}
        return noted | {"fault": fault}


def _internal_arrays(program: Program, samples: int, given: Mapping[str, Any]) -> dict[str, Array]:
    """Makes zeros for the passes' own slots: workspaces, side tables and the draws' position."""
    tables = {name: np.asarray(given[name]) for _, name in side_tables(program, CLAIMS, ORDERS)}
    shapes = {POSITION.name: (), **side_table_shapes(program, tables)}
    for slot, size, series in workspaces(program):
        shapes[slot.name] = size * len(given[series]), samples
    return {name: np.zeros(shape) for name, shape in shapes.items()}


def _array(slot: Slot, samples: int, given: Mapping[str, Any]) -> Array:
    """Makes a slot's array. A result starts at ones, since fresh memory has zeros."""
    with np.errstate(all="ignore"):
        array = np.asarray(1 if slot.role is Role.RESULT else given[slot.name], slot.type.dtype)
    if slot.axes or slot.role.is_shared:
        return array
    return np.broadcast_to(array, (*slot.shape, samples)).copy()
