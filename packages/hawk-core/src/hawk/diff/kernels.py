"""`jvp` and `vjp`: what counts as an input and an output, and the derivative's signature."""

import math
import reprlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from hawk.autodiff.effects import overwritten, passive_tables
from hawk.autodiff.forward import push_forward
from hawk.autodiff.request import Request
from hawk.autodiff.reverse import pull_back
from hawk.declarations import Declaration
from hawk.definition import NEEDED, Differentiation, Like, Lineage, Signature
from hawk.errors import BadType, BadValue, NotDifferentiable, UnknownName, can_call, suggestion
from hawk.frontend.evaluate.frame import at_translation
from hawk.groups import is_within, members, root_of, whole_of
from hawk.ir import Program, Role, Slot, verify
from hawk.ir.coverage import coverage
from hawk.ir.nodes import slots_in
from hawk.kernels import Kernel
from hawk.passes.schedule import single_launch
from hawk.running import wrt_names


@at_translation
def vjp(kernel: Kernel, wrt: str | Collection[str] | None = None, prefix: str = "bar_") -> Kernel:
    """Makes the reverse-mode derivative of a kernel: its vector-Jacobian product.

    The derivative only reads the original's arrays. A `Mutable` whose first value counts is both
    an input and an output, and its `bar_` changes in place. A `Param` gets a gradient for each
    sample. A table's gradient is added to.

    Args:
        kernel: The kernel to differentiate. It may be a derivative itself.
        wrt: The name or names of the inputs to differentiate by. By default, all the floats.
        prefix: What the name of each gradient starts with.

    Returns:
        A kernel that takes the inputs and `bar_<output>`, and overwrites `bar_<input>`.

    Examples:
        >>> import hawk
        >>> square = hawk.kernel("def square(x: Scalar, y: Mutable[Scalar]): y = x * x")
        >>> vjp(square)(x=[1.0, 3.0], bar_y=1.0)
        array([2., 6.])
    """
    io = _Interface("hawk.diff.vjp", kernel, wrt, prefix)
    # Merely adding to a table leaves the gradient of what it held as it is.
    in_place = overwritten(kernel.program.body) | io.read | {*io.asked}
    for name in io.outputs:
        if io.slots[name].axes and name in in_place:
            io.inputs[name] = None
        elif io.slots[name].axes:
            io.inputs.pop(name, None)
    # A sole seed has no default even if it changes in place: forgetting it would give all zeros.
    optional = [name for name in io.inputs if {whole_of(name)} != {*map(whole_of, io.outputs)}]
    return io.kernel("vjp", pull_back, io.outputs, io.inputs, optional)


@at_translation
def jvp(kernel: Kernel, wrt: str | Collection[str] | None = None, prefix: str = "dot_") -> Kernel:
    """Makes the forward-mode derivative of a kernel: its Jacobian-vector product.

    The derivative only reads the original's arrays. A `Mutable` whose first value counts is both
    an input and an output, and its `dot_` changes in place.

    Args:
        kernel: The kernel to differentiate. It may be a derivative itself.
        wrt: The name or names of the inputs to differentiate by. By default, all the floats.
        prefix: What the name of each tangent starts with.

    Returns:
        A kernel that takes the inputs and `dot_<input>`, and writes `dot_<output>`.

    Examples:
        >>> import hawk
        >>> square = hawk.kernel("def square(x: Scalar, y: Mutable[Scalar]): y = x * x")
        >>> jvp(square)(x=[1.0, 3.0], dot_x=0.5)
        array([1., 3.])
    """
    io = _Interface("hawk.diff.jvp", kernel, wrt, prefix)
    io.inputs |= {name: None for name in io.outputs if io.slots[name].axes}
    if kernel.program.slots_of(Role.MASK):
        # A finished sample keeps the planes that the others overwrite, and so their tangents.
        mutables = (slot.name for slot in kernel.program.slots_of(Role.MUTABLE))
        kept = (name for name in mutables if name in io.outputs and name not in io.read)
        io.inputs |= dict.fromkeys(kept)
    return io.kernel("jvp", push_forward, io.inputs, io.outputs, io.outputs)


class _Interface:
    """A kernel's `inputs` and `outputs`, as ordered sets of the names of its float slots."""

    def __init__(self, who: str, kernel: Kernel, wrt: object, prefix: object) -> None:
        if not isinstance(kernel, Kernel):
            remedy = "its .kernel" if hasattr(kernel, "kernel") else "what @hawk.kernel gives"
            if can_call(kernel) and not hasattr(kernel, "kernel"):
                remedy += ", or for a plain function use hawk.diff.grad or jacobian"
            raise BadType(f"{who}: {reprlib.repr(kernel)} is not a kernel; pass {remedy}")
        if not isinstance(prefix, str) or not prefix.isidentifier():
            raise BadValue(f"{who}: prefix is {prefix!r}; give the start of a name, such as 'd_'")
        program = kernel.program
        self.who, self.original, self.prefix = f"{who}: {program.name!r}", kernel, prefix
        self.signature = Signature.of(kernel)
        self.slots = {slot.name: slot for slot in program.slots}
        stored = slots_in(program.body, "scratch_store")
        #: What becomes of the first value of each slot in memory that is stored.
        self.covered = {name: coverage(program, self.slots[name].array) for name in stored}
        self.read = program.slots_read() - {n for n, c in self.covered.items() if not c.may_read}
        floats = [slot for slot in program.slots if slot.type.is_float]
        self.outputs = dict.fromkeys(slot.name for slot in floats if slot.role.is_written)
        named = (
            slot.name
            for slot in floats
            if self._is_input(slot) and not self._is_former_output(slot)
        )
        self.asked = asked = [] if wrt is None else [*self._all_asked(wrt_names(who, wrt))]
        self.inputs = dict.fromkeys(asked or named)
        for name in passive_tables(program, self.inputs).difference(asked):
            self.inputs.pop(name, None)
            self.outputs.pop(name, None)
        if not self.outputs:
            raise NotDifferentiable(f"{self.who} has no float output; return or assign a float")
        if not self.inputs:
            raise NotDifferentiable(f"{self.who} has no float input to differentiate by; add one")

    def _is_input(self, slot: Slot) -> bool:
        """Tells whether the slot's first value can count: it is not just overwritten."""
        if slot.name in self.covered:
            return self.covered[slot.name].is_needed
        stored = sum(row.slot == slot.name for row in self.original.program.stores)
        return slot.name in self.read or stored < math.prod(slot.shape)

    def _is_former_output(self, slot: Slot) -> bool:
        """Tells whether the kernel is a derivative, and has this only as its original wrote it."""
        default = self.signature.defaults.get(slot.name)
        is_idle = not slot.role.is_written and slot.name not in self.read
        return is_idle and (default is False or isinstance(default, Like))

    def _all_asked(self, names: Iterable[str]) -> Iterator[str]:
        """Checks the names in `wrt`. That of a group stands for its float inputs."""
        for name in names:
            inner = [s for s in self.slots.values() if is_within(s.name, name) and s.name != name]
            if name not in self.signature.groups or not inner:
                yield self._asked(name)
                continue
            inputs = [slot for slot in inner if slot.type.is_float and self._is_input(slot)]
            yield from (self._asked(slot.name) for slot in inputs or inner)

    def _prefixed(self, name: str) -> str:
        """Names the derivative of a slot or of a group. Only a group's own dots stay."""
        root = root_of(name, self.signature.groups)
        return self.prefix + root.replace(".", "_") + name.removeprefix(root)

    def _asked(self, name: str) -> str:
        """Checks a name in `wrt`, and gives it back."""
        if name not in self.slots:
            hint = suggestion(name, self.slots) or f"; it has {', '.join(self.slots)}"
            raise UnknownName(f"{self.who} has no parameter {name!r} for wrt{hint}")
        slot = self.slots[name]
        if not slot.type.is_float:
            raise NotDifferentiable(
                f"{self.who} has {name!r} as {Declaration.of(slot)}, and an integer or a bool has "
                "no derivative; leave it out of wrt, or declare it a float"
            )
        if not self._is_input(slot):
            raise NotDifferentiable(
                f"{self.who} overwrites {name!r} without reading it, so it is no input; "
                "leave it out of wrt"
            )
        return name

    def kernel(
        self,
        mode: str,
        transform: Callable[[Program, Request], Program],
        taken: Collection[str],
        made: Iterable[str],
        optional: Collection[str],
    ) -> Kernel:
        """Makes the derivative. Its arguments are the inputs, then `taken`, and then `made`."""
        new = {name: self._prefixed(name) for name in [*taken, *made]}
        for name in new.values():
            if name in self.slots or [*new.values()].count(name) > 1:
                raise BadValue(f"{self.who} would have {name!r} twice; choose another prefix=")
        inputs, outputs = ({n: new[n] for n in side} for side in (self.inputs, self.outputs))
        request = Request(f"{self.signature.name}_{mode}", inputs, outputs)
        program = transform(single_launch(self.original.program), request)

        own = (self.slots[name] for name in self.signature.positional)
        positional = [slot.name for slot in own if self._is_input(slot) and not slot.role.is_mask]
        positional += new.values()
        # As in any kernel, what goes by position comes first. An artifact relies on that.
        slots = {slot.name: slot for slot in program.slots}
        first = [*map(slots.pop, positional)]
        program = replace(program, slots=(*first, *slots.values()))
        verify(program)
        defaults = self._defaults(new, [name for name in made if name in optional])
        # A Mutable starts at zero if it is left out, which the only seed must not.
        seeds = [new[name] for name in taken]
        if (
            len({*map(whole_of, seeds)}) == 1
            and first[positional.index(seeds[0])].role is Role.MUTABLE
        ):
            defaults |= dict.fromkeys(seeds, NEEDED)
        groups = {
            own: group
            for path, group in self.signature.groups.items()
            for own in (path, self._prefixed(path))
            if members(own, (slot.name for slot in program.slots))
        }
        signature = Signature(program.name, program.slots, (*positional,), defaults, groups)
        original, steps = Lineage.of(self.original)
        steps += (Differentiation(mode, self.prefix, (*self.inputs,)),)
        return Kernel(program, signature, lineage=Lineage(original, steps))

    def _defaults(self, new: Mapping[str, str], made: Iterable[str]) -> dict[str, object]:
        """Gives the defaults: zeros, for what the original writes and the derivative makes."""
        defaults = dict(self.signature.defaults)
        for slot in self.signature.slots:
            if slot.role is Role.MUTABLE:
                defaults.setdefault(slot.name, False)
            elif slot.role.is_mutable and slot.name in new:
                defaults.setdefault(slot.name, Like(new[slot.name]))
        return defaults | {new[name]: Like(name) for name in made if self.slots[name].axes}
