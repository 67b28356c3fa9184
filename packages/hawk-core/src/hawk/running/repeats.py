"""Small launches are kept for later calls with arguments of the same form.

Checking and binding take longer than a few hundred samples do. Arguments with the types and
shapes of some that have passed would pass again, so they are only copied into the kept launch.
"""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import numpy as np

from hawk.ir.nodes import Slot
from hawk.ir.types import Array
from hawk.passes.side_tables import CLAIMS, side_tables
from hawk.passes.workspaces import workspaces
from hawk.running.checker import Checked
from hawk.running.launch import Compiled, Launch

# Beyond this, copying the arrays in and out costs about what the checks do.
_MOST_BYTES = 1 << 19
_MOST_KEPT, _LONGEST_LIST = 4, 64
_NUMBERS = frozenset({bool, int, float, np.float64})


def form_of(given: Mapping[str, Any], options: Mapping[str, object]) -> Hashable | None:
    """All that the checks see of some arguments but their values, if that is easy to tell."""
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


class Repeat(Launch):
    """A launch with arrays of its own. What it gives are copies."""

    def __init__(
        self,
        compiled: Compiled,
        checked: Checked,
        slots: Collection[Slot],
        given: Mapping[str, Any],
    ) -> None:
        arrays = dict(checked.arrays)
        self._copied: dict[str, Array] = {}
        self._rounded: dict[str, Array] = {}
        for slot in slots:
            arrays[slot.name] = array = np.array(arrays[slot.name], order="C")
            source = np.asarray(given.get(slot.name, False))
            is_spread = not slot.role.is_shared and source.ndim < array.ndim
            places = self._rounded if _needs_care(source, array) else self._copied
            places[slot.name] = np.moveaxis(array, -1, 0) if is_spread else array
        super().__init__(compiled, checked._replace(arrays=arrays, in_place=()))

    def load(self, given: Mapping[str, Any]) -> None:
        """Raises OverflowError for an integer that does not fit."""
        for name, place in self._copied.items():
            place[...] = given.get(name, False)
        if self._rounded:
            with np.errstate(all="ignore"):
                for name, place in self._rounded.items():
                    place[...] = np.asarray(given[name])

    def output(self, name: str) -> Array:
        return self.arrays[name].copy()


def _needs_care(source: Array, target: Array) -> bool:
    """Whether plain assignment could warn, or round a Python integer twice to float32."""
    if target.dtype.kind != "f" or source.dtype in (target.dtype, bool):
        return False
    return source.dtype.kind == "f" or target.dtype != np.float64


class Repeats:
    """A launch that is in use is not here, so threads never share one."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Repeat | None] = {}

    def launch(
        self,
        key: Hashable | None,
        slots: Collection[Slot],
        given: Mapping[str, Any],
        prepare: Callable[[], tuple[Compiled, Checked]],
    ) -> Launch:
        """`key` has the arguments' form. It is None if they have none, or are written in place."""
        is_known = key in self._kept
        if repeat := self._kept.pop(key, None):
            try:
                repeat.load(given)
                return repeat
            except OverflowError:
                pass  # the checker says what is wrong
        compiled, checked = prepare()
        if is_known and _is_repeatable(compiled, checked, slots, given):
            return Repeat(compiled, checked, slots, given)
        return Launch(compiled, checked)

    def keep(self, key: Hashable | None, launch: Launch) -> None:
        """Call this once its outputs have been taken."""
        if key is not None:
            self._kept[key] = launch if isinstance(launch, Repeat) else None
            for oldest in [*self._kept][:-_MOST_KEPT]:
                self._kept.pop(oldest, None)


def _is_repeatable(
    compiled: Compiled, checked: Checked, slots: Collection[Slot], given: Mapping[str, Any]
) -> bool:
    """Whether it is small, and no check depends on a value but one that NumPy makes too."""
    rows = sum(len(slot.rows) for slot in compiled.program.slots)
    rows += sum(size * len(checked.arrays[of]) for _, size, of in workspaces(compiled.program))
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
