"""`simulate`: step every sample until it finishes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from eagle.plans.inspection import counted
from eagle.plans.launching import Launching, copy_argument, require_memory
from eagle.plugins import wrapper_for
from eagle.simulation import resuming
from eagle.simulation.models import Model
from eagle.simulation.results import SimResult, note_overwritten
from eagle.wrapping import Outcome
from hawk.arrays import transfers
from hawk.backend import Backend
from hawk.backend.device import on_host
from hawk.errors import BadType, BadValue, suggestion
from hawk.ir.nodes import Program, Role, Slot
from hawk.ir.types import Type
from hawk.passes import draws, schedule
from hawk.running.checker import OPTIONS, Checked, switch, whole_number
from hawk.running.deployment import split_options
from hawk.running.launch import Launch
from hawk.running.repeats import form_of

_OPTIONS = (*OPTIONS, "inplace", "progress", "record", "resume", "save", "save_every")


def simulate(
    model: object, /, *args: object, max_steps: int | None = None, **named: object
) -> SimResult:
    """Step a kernel, a plan, or a list of them in order, until each sample finishes.

    A sample finishes when a kernel assigns true to its `Terminated`, or stops unfinished after
    `max_steps`, which must be given. Arguments bind as in a call, but the mask is not passed, and
    a list takes them by name only. State can start from a number, and starts at 0 if omitted.

    Options, unless a parameter of the kernel has the name:

    - `inplace=True` writes the state to the arrays given. Otherwise no input changes.
    - `progress=` shows a bar or not. By default a terminal or notebook gets one after two seconds.
    - `record=True` keeps the arguments, so that `eagle.diff.reverse` can take `result.record`.
    - `save_every=k` keeps the state after 0, k, 2k, ... steps in `result.saved`. `save=` names the
      planes to keep, and is all by default.
    - `resume=result` goes on from an earlier result, whose state replaces any that is passed.
    - `samples=` is the number of samples, where no plane gives it.
    - `first_sample=` is the number of the first, for a shard of a larger ensemble.

    >>> import hawk
    >>> count = hawk.kernel('''
    ... def count(goal: Index, k: Mutable[Index], done: Terminated):
    ...     k += 1
    ...     done = k >= goal
    ... ''')
    >>> result = simulate(count, [2, 9], max_steps=5)
    >>> result.k, result.finished, result.status
    (array([2, 5]), array([ True, False]), 'max_steps')
    """
    step = Model.of(model)
    signature, who = step.signature, step.signature.name
    if max_steps is None:
        raise BadType(f"{who}: simulate needs max_steps=, the most steps that a sample may make")
    for name in step.masks.intersection(named).difference(_OPTIONS):
        raise BadType(
            f"{who}: simulate keeps the mask {name!r}; leave it out, and read result.finished"
        )
    named, options = split_options(signature, named, _OPTIONS)
    given = signature.match(args, named, _OPTIONS)
    if "max_steps" not in given and any(slot.name == "max_steps" for slot in signature.slots):
        raise BadType(
            f"{who}: simulate takes max_steps= for itself; pass the kernel's 'max_steps' by "
            "position, or rename it"
        )
    call = Simulation(step, max_steps, given, options)
    wrapper = wrapper_for(call)
    result: SimResult = wrapper.wrap(call) if wrapper else call.answer(call.run())
    return result


class Simulation(Launching):
    """Its outputs are the state, the frames as "saved.x", and the two that count the steps."""

    lengths = schedule.STEPS.name

    def __init__(
        self, model: Model, max_steps: int, given: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        signature, who = model.signature, model.signature.name
        # No run gets anywhere near the largest int64, so any cap beyond it means the same.
        self.max_steps = min(whole_number(who, "max_steps", max_steps), Type.I64.highest)
        self.inplace = bool(switch(who, "inplace", options.get("inplace")))
        self.record = bool(switch(who, "record", options.get("record")))
        self.progress = switch(who, "progress", options.get("progress"))
        self.every, self.saved = _saving(model, options.get("save_every"), options.get("save"))
        self.model, earlier = model, options.get("resume")
        self.resumed = earlier is not None
        self._spent = [earlier] if earlier is not None and self.inplace else []
        options = {name: options[name] for name in (*OPTIONS, "inplace") if name in options}
        if earlier is not None:
            signature = signature._replace(slots=(*signature.slots, *schedule.RESUMED))
            given, options = resuming.resumed(model, earlier, given, options)
        super().__init__(model.deployment, signature, {s.name for s in model.state}, given, options)
        if self.resumed:
            resuming.require_same_samples(self)

    @property
    def kernels(self) -> Sequence[Program]:
        return self.model.programs

    def way(self) -> Hashable:
        return self.model.programs, self.inplace, self.saved, self.resumed

    def form(self) -> Hashable | None:
        form = None if self.inplace else form_of(self.arguments, self.options)
        return form and (self.way(), self.max_steps, self.every, form)

    def program(self, *, again: bool = False) -> Program:
        return schedule.advance(
            self.model.programs,
            self.model.signature.slots,
            inplace=self.inplace or again,
            saved=[slot.name for slot in self.saved],
            resumed=self.resumed,
            counted=again,
        )

    def outputs(self, *, again: bool = False) -> dict[str, str]:
        ends = {
            slot.name: (slot if self.inplace or again or slot.axes else schedule.final(slot)).name
            for slot in self.model.state
        }
        others = *map(schedule.frames, self.saved), schedule.FINISHED, schedule.STEPS
        return ends | {slot.name: slot.name for slot in others}

    def _prepared(self) -> tuple[Backend, Checked]:
        if not self.resumed:
            return super()._prepared()
        backend, checked = Launching._prepared(self.replace(arguments=resuming.together(self)))
        resuming.require_same_types(self, checked)
        return backend, checked

    def complete(self, checked: Checked) -> None:
        arrays = checked.arrays
        arrays[schedule.MAX_STEPS.name] = np.array(self.max_steps, np.int64)
        for slot in self.model.state:
            if slot.axes and not self.inplace:
                copy_argument(checked, slot.name)
        if not self.every:
            return
        arrays[schedule.SAVE_EVERY.name] = np.array(min(self.every, Type.I64.highest), np.int64)
        count, planes = self.max_steps // self.every + 1, [arrays[s.name] for s in self.saved]
        require_memory(
            self.name,
            f"{counted(count, 'frame')} of {counted(checked.samples, 'sample')}",
            [
                (count, *plane.shape[:-1], max(checked.samples, 1), plane.itemsize)
                for plane in planes
            ],
            "lower max_steps, raise save_every, or name fewer planes in save=",
        )
        for slot, plane in zip(self.saved, planes, strict=True):
            arrays[schedule.frames(slot).name] = transfers.empty(
                checked.device, (count, *plane.shape), plane.dtype, checked.like
            )

    def starting(self, launch: Launch) -> None:
        if self.inplace:
            note_overwritten(launch.written, self._spent)

    def ended(self, launch: Launch) -> None:
        if launch.draws and (self.resumed or self.max_steps > draws.MAX_STEPS):
            steps = on_host(launch.arrays[schedule.STEPS.name]).max(initial=0)
            draws.require_distinct_steps(self.name, int(steps))

    def answer(self, outcome: Outcome) -> SimResult:
        outputs = outcome.outputs
        if self.inplace:  # a wrapper may have run on copies, and written back
            note_overwritten(outputs[name] for name in self.written)
        return SimResult(
            {slot.name: outputs[slot.name] for slot in self.model.state},
            outputs[schedule.FINISHED.name],
            outputs[schedule.STEPS.name],
            outcome.record,
            {slot.name: outputs[schedule.frames(slot).name] for slot in self.saved},
            self.every,
            int(self.options.get("first_sample", 0)),
            frozenset(slot.name for slot in self.model.state if slot.axes),
            self.arguments.get(schedule.RESUMED[0].name),
        )


def _saving(model: Model, every: object, names: object) -> tuple[int | None, tuple[Slot, ...]]:
    who = model.signature.name
    if every is None:
        if names is not None:
            raise BadType(f"{who}: save= needs save_every=, the steps from one frame to the next")
        return None, ()
    if isinstance(every, int | np.integer) and every < 1:
        raise BadValue(f"{who}: save_every is {every}; give 1 or more, or None for no frames")
    planes = {slot.name: slot for slot in model.state if slot.role is Role.MUTABLE}
    names = planes if names is None else names
    listed = [*names] if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in listed:
        if not isinstance(name, str) or name not in planes:
            hint = suggestion(str(name), planes) or f"; choose from {', '.join(planes) or 'none'}"
            raise BadValue(f"{who}: save has {name!r}, which is no Mutable plane{hint}")
    if not listed:
        raise BadValue(f"{who}: there is no Mutable plane to save; name one, or drop save_every")
    saved = tuple(slot for name, slot in planes.items() if name in listed)
    return whole_number(who, "save_every", every), saved
