"""A call of `simulate`: its options, its job, and its result."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from eagle.plans.calls import KernelCall, Progress, copy_arguments, require_memory
from eagle.plans.inspection import counted
from eagle.simulation import resuming
from eagle.simulation.models import Model
from eagle.simulation.results import SimResult, note_overwritten
from eagle.wrapping import Outcome
from hawk.arrays import on_host, structured, transfers
from hawk.errors import BadType, BadValue, out_of_memory, suggestion
from hawk.groups import is_within, whole_of
from hawk.ir import Program, Role, Slot, Type, ops_named
from hawk.running import (
    OPTIONS,
    Checked,
    Deployment,
    draws,
    run_job,
    schedule,
    switch,
    whole_number,
)

if TYPE_CHECKING:
    from eagle.plans.recording import JobRecord

# A record may keep the steps of a state of so many numbers, up to so many in all.
_WIDEST_KEPT, _MOST_KEPT = 64, 1 << 20


class Simulation(KernelCall):
    """A call of `simulate`. Its outputs are the state, the frames, `finished` and the steps."""

    def __init__(
        self, model: Model, max_steps: object, given: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        signature, who = model.signature, model.signature.name
        # No run gets anywhere near the largest int64, so any cap beyond it means the same.
        self.max_steps = min(whole_number(who, "max_steps", max_steps), Type.I64.highest)
        self.inplace = bool(switch(who, "inplace", options.get("inplace")))
        self.record = bool(switch(who, "record", options.get("record")))
        self.progress = switch(who, "progress", options.get("progress"))
        self.every, self.saved = _saving(model, options.get("save_every"), options.get("save"))
        #: The planes whose every step the record keeps.
        self._kept: tuple[Slot, ...] = ()
        self.model, earlier = model, options.get("resume")
        self.resumed = earlier is not None
        self._spent = [earlier] if earlier is not None and self.inplace else []
        options = {name: options[name] for name in (*OPTIONS, "inplace") if name in options}
        if earlier is not None:
            signature = signature._replace(slots=(*signature.slots, *schedule.RESUMED))
            given, options = resuming.resumed(model, earlier, given, options)
        super().__init__(model.deployment, signature, {s.name for s in model.state}, given, options)
        self.constants = () if self.resumed else model.counts
        #: What an earlier run has given. The tangents that `linearized` adds are not among it.
        self._resumed_state = sorted(self.written)
        if self.resumed:
            resuming.require_same_samples(self)

    @property
    def kernel(self) -> Program:
        return self.deployment.once(schedule.one_step, self.model.programs)

    def _of(self, deployment: Deployment, suffix: str) -> Self:
        model = deployment.once(Model, deployment, (deployment.kernel,), False)
        added = schedule.RESUMED if self.resumed else ()
        signature = model.signature._replace(slots=(*model.signature.slots, *added))
        saved = {slot.name + ending for slot in self.saved for ending in ("", suffix)}
        call = self.replace(model=model, saved=tuple(s for s in model.state if s.name in saved))
        written = {slot.name for slot in model.state}
        KernelCall.__init__(call, deployment, signature, written, self.arguments, self.options)
        return call

    def run(self) -> Outcome:
        spares, form, record = self.deployment.spares, self._form(), None
        job = spares.take(form, self.arguments)
        if job is None:
            checked = self.checked(self.arguments)
            with out_of_memory(self.name):
                self._kept = self._planes_to_replay(checked)
                self._add_arrays(checked)
            record = self._record(checked) if self.record else None
            compiled = self.deployment.compiled(self._program(), checked)
            job = spares.make(form, compiled, checked, self.signature.slots, self.arguments)
            if self.inplace:
                note_overwritten([checked.arrays[name] for name in checked.in_place], self._spent)
        with Progress(self.name, job, self.progress) as bar:
            run_job(job, watch=bar.show)

        steps = job.arguments.arrays[schedule.STEPS.name]
        if job.draws and (self.resumed or self.max_steps > draws.MAX_STEPS):
            draws.require_distinct_steps(self.name, int(on_host(steps).max(initial=0)))
        if record:
            kept = (schedule.frames(slot).name for slot in self._kept)
            record.note_steps(steps, {name: job.arguments.arrays[name] for name in kept})
        outputs = {name: job.output(slot) for name, slot in self._outputs(self.inplace).items()}
        spares.keep(form, job)
        return Outcome(outputs, record)

    def checked(self, arguments: Mapping[str, Any]) -> Checked:
        if not self.resumed:
            return super().checked(arguments)
        checked = super().checked(resuming.on_one_device(self, self._resumed_state))
        resuming.require_same_types(self, self._resumed_state, checked)
        return checked

    def _form(self) -> Hashable | None:
        """Gives what a later call must share with this one to take over its job, if it may."""
        if self.inplace or self.record:
            return None
        form = self.deployment.spares.form_of(self.arguments, self.options)
        return form and (self.model, self.saved, self.resumed, self.max_steps, self.every, form)

    def _program(self, *, again: bool = False) -> Program:
        """Gives the program of the run, or the one that makes it `again` in its reverse."""
        return self.deployment.once(
            schedule.advance,
            self.model.programs,
            self.model.signature.slots,
            inplace=self.inplace or again,
            saved=tuple(slot.name for slot in (self.saved if again else self.saved + self._kept)),
            resumed=self.resumed,
            counted=again,
            replayed=again and bool(self._kept),
        )

    def _planes_to_replay(self, checked: Checked) -> tuple[Slot, ...]:
        """Gives the state, if a record should keep its steps, as being small and costly."""
        state = tuple(self.model.state)
        if not self.record or self.saved or any(slot.axes for slot in state):
            return ()
        width = sum(math.prod(slot.shape) for slot in state)
        is_small = (
            width <= _WIDEST_KEPT and width * max(checked.samples, 1) * self.max_steps <= _MOST_KEPT
        )
        return state if is_small and self.deployment.once(_has_arrays, self.model.programs) else ()

    def _outputs(self, inplace: bool) -> dict[str, str]:
        """Gives the program's slot for each output."""
        ends = {
            slot.name: (slot if inplace or slot.axes else schedule.final(slot)).name
            for slot in self.model.state
        }
        others = *map(schedule.frames, self.saved), schedule.FINISHED, schedule.STEPS
        return ends | {slot.name: slot.name for slot in others}

    def _record(self, checked: Checked) -> "JobRecord":
        from eagle.plans.recording import JobRecord, Rerun

        program, outputs = self._program(again=True), self._outputs(inplace=True)
        rerun = Rerun(self.deployment, program, self.model.programs, outputs)
        rerun = rerun._replace(groups=self.model.signature.groups)
        return JobRecord(self, checked, rerun)

    def _add_arrays(self, checked: Checked) -> None:
        """Adds the arrays that stepping needs, and copies the tables that must not change."""
        arrays = checked.arrays
        arrays[schedule.MAX_STEPS.name] = np.array(self.max_steps, np.int64)
        if not self.inplace:
            copy_arguments(checked, [slot.name for slot in self.model.state if slot.axes])
        every, saved = self.every or 1, self.saved + self._kept
        if not saved:
            return
        arrays[schedule.SAVE_EVERY.name] = np.array(min(every, Type.I64.highest), np.int64)
        count, planes = self.max_steps // every + 1, [arrays[slot.name] for slot in saved]
        require_memory(
            self.name,
            f"{counted(count, 'frame')} of {counted(checked.samples, 'sample')}",
            [
                (count, *plane.shape[:-1], max(checked.samples, 1), plane.itemsize)
                for plane in planes
            ],
            "lower max_steps, raise save_every, or name fewer planes in save=",
        )
        for slot, plane in zip(saved, planes, strict=True):
            arrays[schedule.frames(slot).name] = transfers.empty(
                checked.device, (count, *plane.shape), plane.dtype, checked.like
            )

    def answer(self, outcome: Outcome) -> SimResult:
        outputs = outcome.outputs
        if self.inplace:  # a wrapper may have run on copies, and written back
            note_overwritten(outputs[name] for name in self.written)
        groups = self.model.signature.groups.items()
        return SimResult(
            structured.with_complex({slot.name: outputs[slot.name] for slot in self.model.state}),
            outputs[schedule.FINISHED.name],
            outputs[schedule.STEPS.name],
            outcome.record,
            structured.with_complex({s.name: outputs[schedule.frames(s).name] for s in self.saved}),
            self.every,
            int(self.options.get("first_sample", 0)),
            frozenset(whole_of(slot.name) for slot in self.model.state if slot.axes),
            self.arguments.get(schedule.RESUMED[0].name),
            _classes=tuple((path, group) for path, group in groups if not group.is_complex),
        )


def _has_arrays(kernels: Sequence[Program]) -> bool:
    return any(any(ops_named(kernel.body, "scratch_new")) for kernel in kernels)


def _saving(model: Model, every: object, names: object) -> tuple[int | None, tuple[Slot, ...]]:
    """Checks `save_every` and `save`, and gives the first and the planes to save."""
    who = model.signature.name
    if every is None:
        if names is not None:
            raise BadType(f"{who}: save= needs save_every=, the steps from one frame to the next")
        return None, ()
    if isinstance(every, int | np.integer) and every < 1:
        raise BadValue(f"{who}: save_every is {every}; give 1 or more, or None for no frames")
    planes = {slot.name: slot for slot in model.state if slot.role is Role.MUTABLE}
    if names is None:
        names = [whole_of(name) for name in planes if name not in model.counts]
    listed = [*names] if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    wholes = dict.fromkeys(map(whole_of, planes))
    for name in listed:
        if not isinstance(name, str) or not any(is_within(own, name) for own in wholes):
            hint = suggestion(str(name), wholes) or f"; choose from {', '.join(wholes) or 'none'}"
            raise BadValue(f"{who}: save has {name!r}, which is no Mutable plane{hint}")
    if not listed:
        raise BadValue(f"{who}: there is no Mutable plane to save; name one, or drop save_every")
    saved = tuple(
        slot for name, slot in planes.items() if any(is_within(name, str(x)) for x in listed)
    )
    return whole_number(who, "save_every", every), saved
