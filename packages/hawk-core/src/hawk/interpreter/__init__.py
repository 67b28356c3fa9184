"""The target `"numpy"`: the oracle that other backends must match, and the place to `print`."""

import pluggy

from hawk.backend import Backend, Cache, Executable
from hawk.ir import Program


class NumPyBackend(Backend):
    """The backend that interprets a program on NumPy arrays."""

    protocol = 1
    target = "numpy"
    device = "cpu"
    priority = -1  # below a third party's, so that it runs unnamed only when it is alone
    native = frozenset({"load_at", "print", "scratch_new"})

    def compile(self, program: Program, cache: Cache) -> Executable:
        from hawk.interpreter.task import Interpreted

        return Interpreted(program)


@pluggy.HookimplMarker("hawk")
def hawk_backends() -> list[Backend]:
    return [NumPyBackend()]
