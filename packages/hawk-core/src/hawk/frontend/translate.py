"""Makes a verified program of a Python function: a user's kernel, a solver's, or a routine."""

import linecache
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import FunctionType

from hawk.declarations import Declaration, Structure
from hawk.definition import RETURN, Definition, Signature
from hawk.errors import CompileError
from hawk.frontend.evaluate import statements
from hawk.frontend.evaluate.closure import Closure
from hawk.frontend.evaluate.frame import Frame, Library, Translation
from hawk.frontend.parameters import signature_of
from hawk.frontend.refusal import Refusal, refusal_for
from hawk.frontend.values import grouping, sweeps, tensors
from hawk.frontend.values.buffers import View
from hawk.frontend.values.instances import class_of, fields_of, is_record
from hawk.frontend.values.model import Pair
from hawk.frontend.values.objects import describe, from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.slots import is_large, local_of, require_returnable, rows_of
from hawk.groups import COMPLEX, PARTS, Group, field_names
from hawk.ir import Program, Role, Row, Slot, Type, Value, verify
from hawk.ir.nodes import slots_in
from hawk.passes.expand import expand, uses_routines
from hawk.passes.schedule import load_all
from hawk.passes.scopes import with_scopes
from hawk.passes.simplify import simplify
from hawk.passes.slot_arrays import to_memory


class Translator:
    """Translates Python functions to IR, with `library` for the functions that they call."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._routines: dict[tuple[str, Type], Program] = {}

    def kernel(
        self,
        function: FunctionType,
        *,
        contract: bool,
        vocabulary: Mapping[str, Declaration | Structure] = {},
        skips_finished: bool = True,
    ) -> Definition:
        """A user's kernel. `vocabulary` declares the parameters that have no annotation."""
        try:
            closure = Closure.of(function)
        except (Refusal, RecursionError) as error:
            file, line = function.__code__.co_filename, function.__code__.co_firstlineno
            message = f"{refusal_for(error)}\n    {linecache.getline(file, line).strip()}"
            raise CompileError(f"{file}:{line}: {message.rstrip()}") from None
        start = partial(self._start, Type.FLOAT, contract=contract, checked=True)
        header = Frame(start(), closure, {})
        try:
            signature = signature_of(function, header, vocabulary)
            if not skips_finished:
                signature = signature._replace(slots=tuple(map(_unmasked, signature.slots)))
            header.move(closure.node.lineno)
            groups = {**signature.groups}
            program = _settled(start, closure, signature.slots, groups=groups, declared=True)
        except Exception as error:
            refusal = refusal_for(error)
            refusal.trace = refusal.trace or [header.place()]
            raise refusal.located() from refusal.__cause__
        return Definition(program, signature._replace(groups=groups))

    def variadic(
        self,
        function: Callable[..., object],
        name: str,
        slots: Sequence[Slot],
        rest: Sequence[Slot],
        *,
        checked: bool,
    ) -> Definition:
        """A kernel whose parameters are chosen by its caller, such as a solver's.

        `slots` declare its parameters by name, and those that they leave out are None. `rest`
        fills its `*args`. An error names no line of the function itself, which the user never saw.
        """

        def start() -> Translation:
            translation = self._start(Type.FLOAT, contract=True, checked=checked)
            translation.scalars.marks_seams, translation.scalars.has_arrays = checked, True
            return translation

        try:
            program = _settled(start, _closure(function), slots, rest, groups={}, declared=True)
        except Refusal as refusal:
            raise refusal.of_generated().located() from refusal.__cause__
        every = (*slots, *rest)
        signature = Signature(name, every, tuple(slot.name for slot in every), {})
        return Definition(replace(program, name=name), signature)

    def routine(self, name: str, type: Type) -> Program:
        """The IR of the routine that computes the operation `name` on operands of `type`.

        The routines that it uses are written out in it.
        """
        if (name, type) not in self._routines:
            real = type if type.is_float else Type.F64
            translation = self._start(real, contract=False, checked=False)
            closure = _closure(self._library.routine(name))
            slots = [Slot(operand, Role.INPUT, type) for operand in closure.signature.parameters]
            try:
                program = _program(translation, closure, slots, groups={}, declared=False)
            except Refusal as refusal:
                raise refusal.located() from None
            if uses_routines(program):
                program = expand(program, frozenset(), self.routine)
            self._routines[name, type] = program
        return self._routines[name, type]

    def _start(self, real: Type, *, contract: bool, checked: bool) -> Translation:
        scalars = Scalars(real, self.routine, contract=contract, checked=checked)
        return Translation(scalars, self._library, statements.run_function)


def _unmasked(slot: Slot) -> Slot:
    """A `Terminated` as a plain flag, for which no sample is skipped."""
    return slot._replace(role=Role.FLAG) if slot.role.is_mask else slot


def _closure(function: Callable[..., object]) -> Closure:
    assert isinstance(function, FunctionType)
    return Closure.of(function)


def _settled(
    start: Callable[[], Translation],
    closure: Closure,
    slots: Sequence[Slot],
    rest: Sequence[Slot] = (),
    *,
    groups: dict[str, Group],
    declared: bool,
) -> Program:
    """Translates a function again and again, until no further array turns out to need memory.

    If it is refused after a loop stayed one by choice, it is tried once more with that unrolled.
    """
    translation = start()
    first: Refusal | None = None
    while True:
        try:
            return _program(translation, closure, slots, rest, groups=groups, declared=declared)
        except Refusal as refusal:
            scalars = translation.scalars
            scalars.heap.require_memory(refusal.origins)
            if not scalars.heap.is_provisional:
                if first or not scalars.has_rolled_by_choice:
                    raise first or refusal from (first or refusal).__cause__
                first = refusal
        earlier, translation = translation, start()
        translation.scalars.rolls_by_choice = first is None
        translation.closure_of = earlier.closure_of  # a site is a node of these syntax trees
        translation.scalars.heap.in_memory = earlier.scalars.heap.in_memory


def _program(
    translation: Translation,
    closure: Closure,
    slots: Sequence[Slot],
    rest: Sequence[Slot] = (),
    *,
    groups: dict[str, Group],
    declared: bool,
) -> Program:
    """Evaluates a function between the loads of its slots and the stores of what it changed.

    `declared` holds the parameters to their slots; otherwise they are ordinary locals. The `groups`
    among them are given, and those among the results are added.
    """
    scalars = translation.scalars
    heap = scalars.heap
    # The library's own code knows only values of scalars, but hands the `rest` on as it is.
    large = [slot for slot in (*(slots if scalars.has_arrays else ()), *rest) if is_large(slot)]
    loads = load_all(scalars.builder, [slot for slot in (*slots, *rest) if slot not in large])
    homes = {slot.name: heap.of_slot(slot) for slot in large}
    heap.sizes.params = {slot.name for slot in (*slots, *rest) if slot.role is Role.PARAM}
    for slot in (*slots, *rest):
        if slot.shape and not slot.role.is_written and slot not in large:
            heap.rows |= {loads[row]: (slot, row) for row in slot.rows}
    others = tuple(homes[s.name] if s in large else local_of(s, loads) for s in rest)
    arguments: dict[str, object] = {
        name: others if parameter.kind is parameter.VAR_POSITIONAL else None
        for name, parameter in closure.signature.parameters.items()
    }
    flat = {s.name: homes[s.name] if s in large else local_of(s, loads) for s in slots}
    arguments |= grouping.parameters(scalars, slots, groups, flat) if groups else flat
    frame = Frame(translation, closure, arguments, slots if declared else (), {**groups})
    for slot in large:
        if slot.role.is_written and slot.name in arguments:
            homes[slot.name].buffers[0].owner = frame, slot.name
    returned = statements.run_function(frame)
    if scalars.heap.is_provisional:
        raise Refusal("some arrays are not yet in memory")
    for refusal in heap.unread.values():
        raise refusal

    results = [] if returned is None else list(_results(scalars, RETURN, returned, groups))
    if not declared:
        results = [(slot._replace(type=slots[0].type), value) for slot, value in results]
    outputs = [slot for slot in slots if slot.role.is_written and not slot.axes]
    written = grouping.last_values(scalars, outputs, frame.groups, frame.flow.get)
    stores: dict[Row, Value] = {}
    for slot, value in results + written:
        is_in_memory = slot in large or (is_large(slot) and isinstance(value, View))
        if is_in_memory and value is not homes.get(slot.name):
            sweeps.assign(scalars, heap.of_slot(slot), value)
    for slot, value in written + results:
        if not (slot.role.is_written and slot.name in heap.of_slots):
            rows = rows_of(scalars, slot, value).items()
            stores |= {row: stored for row, stored in rows if stored is not loads.get(row)}
    every = (*slots, *rest, *(slot for slot, _ in results))
    body = scalars.builder.block.region([*stores.values()])
    program = Program(closure.name, every, body, tuple(stores))
    if translation.flattened:
        from hawk.passes.unrolling import with_loops_unrolled

        program = with_loops_unrolled(program, translation.flattened)
    else:
        program = simplify(program)
    if heap.of_slots:
        program = to_memory(program, slots_in(program.body, "scratch_load"))
    if (arrays := heap.scratch) or large:
        from hawk.passes.promote import promote

        program = promote(program, {*arrays, *(slot.array for slot in large)})
        program = with_scopes(simplify(program), arrays)
    verify(program)
    return program


def _results(
    scalars: Scalars, name: str, value: object, groups: dict[str, Group]
) -> Iterator[tuple[Slot, object]]:
    """A slot for each number and vector in what a body returns."""
    scalars.builder.step()
    if isinstance(value, Pair):
        groups[name] = COMPLEX
        for suffix, part in zip(PARTS, value.parts, strict=True):
            yield from _results(scalars, name + suffix, part, groups)
        return
    if is_record(value) and field_names(cls := class_of(value)):
        groups[name] = Group.of(cls)
        value = {key: x for key, x in fields_of(scalars, value).items() if x is not None}
    if scalars.has_arrays and sweeps.is_large(value):
        require_returnable(value)
        view = sweeps.in_memory(scalars, value)
        yield Slot(name, Role.RESULT, view.kind.type, view.known_shape), view
        return
    if is_scalar(value) or is_array(value):
        value = tensors.array(scalars, value)
        items = tensors.items_of(value)
        if items.size:
            yield Slot(name, Role.RESULT, scalars.kind(items.flat[0]).type, items.shape), value
            return
    parts: Mapping[object, object] = {}
    if isinstance(value, tuple | list):
        parts = dict(enumerate(value))
    elif isinstance(value, dict) and all(isinstance(k, str) and k.isidentifier() for k in value):
        parts = value
    if not parts:
        raise Refusal(
            f"a kernel cannot return {describe(value)}; return numbers, vectors, or tuples, dicts "
            "or dataclasses of them"
        )
    for key, part in parts.items():
        yield from _results(scalars, f"{name}.{key}", from_python(part), groups)
