"""Carries a job's arrays between the caller's memory and a device's."""

from typing import Any

from hawk.arrays import transfers
from hawk.backend.device import Device, DeviceArray, device_of, on_host
from hawk.ir.nodes import Program, Role
from hawk.ir.types import Array


class Staging:
    """Copies the arrays in main memory to the device, and after each run, the written ones back.

    `like` is an array that the caller gave on the device, if they gave any.
    """

    def __init__(
        self, program: Program, arrays: dict[str, Array], device: Device, like: object
    ) -> None:
        self._arrays, self._device, self._like = arrays, device, like
        #: What the caller gets for each array, and which of those each run must copy back.
        self._outputs: dict[str, Any] = {}
        self._mirrored: list[str] = []
        stored = {row.slot for row in program.stores}
        for name, role, _, _, axes in program.slots:
            if role is not Role.PARAM and name in arrays and not device_of(arrays[name]):
                self._outputs[name] = arrays[name]
                arrays[name] = transfers.placed(device, arrays[name])
                if name in stored or (axes and role.is_written):
                    self._mirrored.append(name)

    def exported(self, array: Array) -> Any:
        """Gives an array as the caller's kind, which is NumPy's if they gave none on the device."""
        if self._like is None or not isinstance(array, DeviceArray):
            return on_host(array)
        return self._device.export(array, self._like)

    def output(self, name: str) -> Any:
        """Gives the same object for a slot after every run: the caller's own, if they gave one."""
        if name not in self._outputs:
            self._outputs[name] = self.exported(self._arrays[name])
            if self._like is None:
                self._mirrored.append(name)  # a bound kernel runs again
        return self._outputs[name]

    def copy_back(self) -> None:
        for name in self._mirrored:
            transfers.assign(self._outputs[name], self._arrays[name])
