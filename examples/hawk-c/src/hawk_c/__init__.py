"""The target `"c"`: what hawk finds through this package's entry point."""

from collections.abc import Mapping

import pluggy

from hawk.backend import Backend, Cache, Executable
from hawk.ir import Program


class CBackend(Backend):
    """Runs each kernel as C. Its priority is the default, 0, so it runs only when it is named.

    hawk imports this module whenever it chooses a backend, so the rest is imported on use.
    """

    protocol = 1
    target = "c"
    device = "cpu"

    def unavailable(self) -> str | None:
        from hawk_c import compiler

        try:
            compiler.version(compiler.command())
        except compiler.CompilerError as error:
            return str(error)
        return None

    def details(self) -> Mapping[str, str]:
        from hawk_c import compiler

        return {"compiler": compiler.version(compiler.command()).partition("\n")[0]}

    def compile(self, program: Program, cache: Cache) -> Executable:
        from hawk_c.running import CExecutable

        return CExecutable(program, cache)


@pluggy.HookimplMarker("hawk")
def hawk_backends() -> list[Backend]:
    return [CBackend()]
