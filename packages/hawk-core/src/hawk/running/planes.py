"""One argument, from what the caller gave to an array that a backend can use."""

import enum

import numpy as np

from hawk.arrays import elements, is_literal, memory, transfers
from hawk.backend import Device
from hawk.backend.device import device_of, on_host
from hawk.declarations import Declaration
from hawk.errors import BadData, BadValue
from hawk.groups import PARTS, whole_of
from hawk.ir import Role, Slot, Type


class Use(enum.Enum):
    """What becomes of the caller's arrays."""

    CALL = "inputs are converted or copied as needed, and outputs are written in place"
    HOLD = "all are kept for later launches, so none may be converted or copied"
    READ = "all are only read, and converted as needed"


class Plane:
    """An argument under check: its shape at once, and the rest once the precision is known.

    With the `lengths` of its axes, a number can stand for a table or a series.
    """

    def __init__(
        self,
        who: str,
        slot: Slot,
        value: object,
        is_output: bool,
        lengths: tuple[int, ...] | None = None,
    ) -> None:
        self.who, self.slot, self.value, self.is_output = who, slot, value, is_output
        self.is_literal = is_literal(value)
        self.array = elements.as_array(who, slot, value)
        shape = self.array.shape
        #: Of what one sample sees.
        self.shape = (lengths or shape[: slot.axes]) + slot.shape
        self.has_samples = len(shape) == len(self.shape) + 1 and shape[:-1] == self.shape
        is_one = shape in ((), self.shape) and len(lengths or shape) >= slot.axes
        if not is_one and (not self.has_samples or slot.role.is_shared):
            raise BadValue(
                f"{self.name} has the shape {shape}, but is declared {Declaration.of(slot)}; "
                f"{self._shape_remedy()}"
            )

    @property
    def name(self) -> str:
        return f"{self.who}: {whole_of(self.slot.name)!r}"

    def _shape_remedy(self) -> str:
        slot, shape = self.slot, self.array.shape
        if slot.axes:
            return self._indexed_remedy()
        one = f"one value of shape {slot.shape}" if slot.shape else "one number"
        if slot.role is Role.PARAM:
            plane = Declaration.of(slot)._replace(role=Role.INPUT)
            return f"pass {one} for all samples, or declare it {plane} for one each"
        if slot.shape and shape[1:] == slot.shape:
            moved = f"np.moveaxis({whole_of(slot.name)}, 0, -1)"
            return f"samples are the last axis, so pass {moved}: it is no copy"
        return f"pass an array of shape {_shape_text(slot)}, or {one} for all samples"

    def _indexed_remedy(self) -> str:
        slot, shape = self.slot, self.array.shape
        is_turned = shape[: -slot.axes] == slot.shape and len(shape) > slot.axes
        if slot.role.is_shared and is_turned:
            move = "-1, 0" if slot.axes == 1 else f"range(-{slot.axes}, 0), range({slot.axes})"
            return (
                f"a table's own axes come first, so pass np.moveaxis({whole_of(slot.name)}, {move})"
            )
        return f"pass an array of shape {_shape_text(slot)}"

    def _type(self, precision: Type) -> Type:
        return precision if self.slot.type is Type.FLOAT else self.slot.type

    def _is_callers_memory(self) -> bool:
        """Whether the array lies where the value does. A copy lies elsewhere each time."""
        if device_of(self.array):
            return True
        if self.is_literal or self.array is self.value:
            return isinstance(self.value, np.ndarray)
        again = elements.as_array(self.who, self.slot, self.value)
        return not again.size or memory.same_view(again, self.array)

    def prepare_output(
        self,
        samples: int,
        precision: Type,
        use: Use,
        cause: str,
        device: Device | None,
        like: object,
    ) -> None:
        """Makes the array to write in place, or refuses one that cannot be written so."""
        type, array, is_shared = self._type(precision), self.array, self.slot.role.is_shared
        shape = self.shape if is_shared else (*self.shape, samples)
        is_number = self.is_literal and not array.ndim and not isinstance(self.value, np.ndarray)
        if is_number and (use is not Use.HOLD or self.slot.role.is_mask):
            is_far = like is not None or (use is Use.HOLD and device is not None)
            # Fresh zeros cost nothing until the threads that write them touch them.
            self.array = (
                transfers.empty(device, shape, type.dtype, like)
                if is_far
                else np.zeros(shape, type.dtype)
            )
            if is_far or self.value is not False:
                transfers.assign(self.array, elements.converted(self.who, self.slot, array, type))
        elif not (self.has_samples or is_shared) or not self._is_callers_memory():
            raise BadData(
                f"{self.name} is written in place, which this {self.value.__class__.__name__} "
                f"cannot be; pass an array of {type.dtype} with the shape {shape}"
            )
        elif array.dtype != type.dtype:
            why = f" (the kernel computes in {type.dtype} because {cause})"
            held, wanted = array.dtype, type.dtype
            if self.slot.name.endswith(PARTS):
                held, wanted = (np.result_type(part, np.complex64) for part in (held, wanted))
            raise BadData(
                f"{self.name} is written in place, but holds {held}; pass an array of "
                f"{wanted}{why if type.is_float and array.dtype.kind == 'f' else ''}"
            )
        elif memory.overlaps_itself(array):
            raise BadValue(f"{self.name} is written, but overlaps itself; pass a copy")
        elif not array.flags.writeable:
            raise BadValue(f"{self.name} is written, but is read-only; pass a copy")
        elif is_shared and not array.flags.aligned:
            raise BadValue(f"{self.name} is not aligned, as atomic changes need; pass a copy")

    def prepare_input(
        self, samples: int, precision: Type, use: Use, outputs: list["Plane"]
    ) -> None:
        """Converts, copies or spreads the array as its slot needs, where its use allows that."""
        type, array, shape = self._type(precision), self.array, self.shape
        if self.slot.role is Role.PARAM:
            array = elements.converted(self.who, self.slot, on_host(array), type)
            self.array = (
                np.require(array, None, ["C", "A"])
                if array.shape == shape
                else np.full(shape, array)
            )
            return
        # A number or a sequence that all samples share is a value, as a param is.
        is_held = use is Use.HOLD and (
            self.has_samples or not self.is_literal or isinstance(self.value, np.ndarray)
        )
        if is_held and (array.dtype != type.dtype or not self._is_callers_memory()):
            module = self.value.__class__.__module__.partition(".")[0] if device_of(array) else "np"
            found = f"holds {array.dtype}" if self._is_callers_memory() else "is no plain array"
            raise BadData(
                f"{self.name} {found}, and bind keeps your arrays rather than converted copies; "
                f"pass {module}.asarray({self.slot.name}, np.{type.dtype.type.__name__})"
            )
        if array.dtype != type.dtype or not (array.ndim or is_held):
            array = elements.converted(self.who, self.slot, array, type)
        for output in outputs:
            # A sample may read the very elements that it writes, but no others.
            in_step = self.has_samples and not self.slot.axes and not output.slot.axes
            if memory.overlap(array, output.array) and not (
                in_step and memory.same_view(array, output.array)
            ):
                if is_held:
                    raise BadValue(
                        f"{self.name} partly overlaps the output {output.slot.name!r}, so samples "
                        "would see each other's writes; bind separate arrays"
                    )
                array = transfers.copied(array)
        if not self.has_samples and not self.slot.role.is_shared:
            array = np.broadcast_to(array[..., None], (*shape, samples))
        self.array = array if array.ndim else np.broadcast_to(array, shape)


def _shape_text(slot: Slot) -> str:
    """Spells the shape of a slot's array, such as `(m, 3, n)`."""
    lengths = "mk"[: slot.axes] if slot.axes <= 2 else [f"m{i + 1}" for i in range(slot.axes)]
    sizes = [*lengths, *map(str, slot.shape)]
    if not slot.role.is_shared:
        sizes.append("n")
    return f"({sizes[0]},)" if len(sizes) == 1 else f"({', '.join(sizes)})"
