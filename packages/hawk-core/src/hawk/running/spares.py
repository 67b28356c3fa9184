"""Keeps small jobs for later calls whose arguments have the same form.

Checking and binding take longer than a few hundred samples do. Arguments with the types and
shapes of some that have passed would pass again, so they are only copied into a spare job.
"""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hawk.ir import Array, Slot
from hawk.passes.side_tables import CLAIMS, side_tables
from hawk.running.checker import Checked
from hawk.running.compiling import Compiled
from hawk.running.job import Job

# Beyond this, copying the arrays in and out costs about what the checks do.
_MOST_BYTES = 1 << 19
_MOST_KEPT, _LONGEST_LIST = 4, 64
_NUMBERS = frozenset({bool, int, float, np.float64})


@dataclass(frozen=True, eq=False, repr=False)
class _Spare(Job):
    """A job with arrays of its own. Its outputs are copies."""

    #: Where each argument goes: by plain assignment, or with care for how it rounds.
    copied: Mapping[str, Array]
    rounded: Mapping[str, Array]

    def load(self, given: Mapping[str, Any]) -> None:
        """Copies new arguments in. Raises OverflowError for an integer that does not fit."""
        for name, place in self.copied.items():
            place[...] = given.get(name, False)
        if self.rounded:
            with np.errstate(all="ignore"):
                for name, place in self.rounded.items():
                    place[...] = np.asarray(given[name])

    def output(self, name: str) -> Array:
        return self.arguments.arrays[name].copy()

    def exported(self, view: Array, *, must_copy: bool = False) -> Array:
        return view.copy()


def _spare(
    compiled: Compiled, checked: Checked, slots: Collection[Slot], given: Mapping[str, Any]
) -> _Spare:
    arrays = dict(checked.arrays)
    copied: dict[str, Array] = {}
    rounded: dict[str, Array] = {}
    for slot in slots:
        arrays[slot.name] = array = np.array(arrays[slot.name], order="C")
        source = np.asarray(given.get(slot.name, False))
        is_spread = not slot.role.is_shared and source.ndim < array.ndim
        places = rounded if _needs_care(source, array) else copied
        places[slot.name] = np.moveaxis(array, -1, 0) if is_spread else array
    job = Job.of(compiled, checked._replace(arrays=arrays, in_place=()))
    return _Spare(**vars(job), copied=copied, rounded=rounded)


def _needs_care(source: Array, target: Array) -> bool:
    """Whether plain assignment could warn, or round a Python integer twice to float32."""
    if target.dtype.kind != "f" or source.dtype in (target.dtype, bool):
        return False
    return source.dtype.kind == "f" or target.dtype != np.float64


class Spares:
    """The spare jobs by their forms. One that is in use is not here, so threads never share it.

    A form of None stands for arguments that have none, or that are written in place.
    """

    def __init__(self) -> None:
        #: None marks a form that has been seen. Its second call makes a spare.
        self._kept: dict[Hashable, _Spare | None] = {}

    @staticmethod
    def form_of(given: Mapping[str, Any], options: Mapping[str, object]) -> Hashable | None:
        """Gives all that the checks see of some arguments but their values, if that is easy."""
        form: list[object] = []
        for name, value in given.items():
            kind = type(value)
            if kind is np.ndarray:
                form += name, value.dtype, value.shape
            elif kind in _NUMBERS:
                form += name, kind
            elif kind in (list, tuple) and len(value) <= _LONGEST_LIST:
                form += name, (kinds := (*map(type, value),))
                if not _NUMBERS.issuperset(kinds):
                    return None
            else:
                return None
        for name, value in options.items():
            form += name, type(value), value if type(value) in _NUMBERS else None
            if value is not None and type(value) not in _NUMBERS:
                return None
        return len(given), *form

    def take(self, form: Hashable | None, given: Mapping[str, Any]) -> Job | None:
        """Gives the spare job of this form, loaded with the arguments, if there is one."""
        if self._kept.get(form) is None or (spare := self._kept.pop(form, None)) is None:
            return None
        try:
            spare.load(given)
        except OverflowError:  # the checker says what is wrong
            return None
        return spare

    def make(
        self,
        form: Hashable | None,
        compiled: Compiled,
        checked: Checked,
        slots: Collection[Slot],
        given: Mapping[str, Any],
    ) -> Job:
        """Makes a job, which can be kept if it is small and its form has come before."""
        if form in self._kept and _is_repeatable(compiled, checked, slots, given):
            return _spare(compiled, checked, slots, given)
        return Job.of(compiled, checked)

    def keep(self, form: Hashable | None, job: Job) -> None:
        """Takes a job back, once its outputs have been read."""
        if form is not None:
            self._kept.pop(form, None)  # so that it goes last
            self._kept[form] = job if isinstance(job, _Spare) else None
            for oldest in [*self._kept][:-_MOST_KEPT]:
                self._kept.pop(oldest, None)


def _is_repeatable(
    compiled: Compiled, checked: Checked, slots: Collection[Slot], given: Mapping[str, Any]
) -> bool:
    """Whether it is small, and no check depends on a value but one that NumPy makes too."""
    if any(node.name == "load" for extent in compiled.capacities for node in extent.nodes()):
        return False  # another param may need more room
    planes = {slot.name: slot for slot in (*compiled.program.slots, *compiled.results)}
    rows = sum(math.prod(s.shape) for s in planes.values() if not (s.axes or s.role.is_shared))
    rows += compiled.workspace_items(checked.arrays)
    items = checked.samples * rows + sum(array.size for array in checked.arrays.values())
    if any(side_tables(compiled.program, CLAIMS)):  # a call's step is always 0, so those would stay
        return False
    if checked.device or 8 * items > _MOST_BYTES:
        return False
    return all(_is_safe(given.get(slot.name, False), checked.arrays[slot.name]) for slot in slots)


def _is_safe(value: object, target: Array) -> bool:
    if type(value) is int:
        return target.dtype.kind != "b"
    source = np.asarray(value).dtype
    return source.kind in "biuf" and (target.dtype.kind == "f" or np.can_cast(source, target.dtype))
