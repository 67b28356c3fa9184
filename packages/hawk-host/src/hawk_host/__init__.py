"""The target `"host"`: vector code for the CPU at hand, run by a team of threads.

`codegen` writes a program as LLVM text, `runtime` loads and launches that, and `graphs` replays
commands. hawk imports this module whenever it chooses a backend, so those are imported on use.
"""

from collections.abc import Mapping, Sequence

import pluggy

from hawk.backend import Backend, Cache, ControlBlock, Device, Executable, Replay
from hawk.backend.commands import Command
from hawk.ir import Program


class HostBackend(Backend):
    """Runs programs on the CPU's vector units."""

    protocol = 1
    target = "host"
    device = "cpu"
    priority = 10
    native = frozenset({"load_at", "most", "scratch_new"})

    def unavailable(self) -> str | None:
        try:
            import hawk_host.runtime.jit  # noqa: F401
        except (ImportError, OSError) as error:
            return f"llvmlite does not load ({error}); pip install 'llvmlite>=0.50,<0.51'"
        return None

    def details(self) -> Mapping[str, str]:
        from hawk_host.runtime import jit

        processor = jit.processor()
        return {
            "processor": f"{processor.name} ({processor.triple})",
            "vectors": f"{processor.unit}, {processor.registers} of {processor.vector_bits} bits",
            "compiler": jit.VERSION,
        }

    def compile(self, program: Program, cache: Cache) -> Executable:
        from hawk_host.runtime.executable import HostExecutable

        return HostExecutable(program, cache)

    def replay(
        self,
        commands: Sequence[Command],
        control: ControlBlock,
        cache: Cache,
        device: Device | None,
    ) -> Replay:
        from hawk_host.graphs.replay import HostReplay

        return HostReplay(commands, control, cache)


@pluggy.HookimplMarker("hawk")
def hawk_backends() -> list[Backend]:
    """The hook by which hawk finds the backend."""
    return [HostBackend()]
