"""Compiles a scheduled program: lowers it by the passes, and hands it to a backend."""

import linecache
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hawk.backend import Backend, Cache, Executable
from hawk.errors import FAULTS, CompileError, Fault
from hawk.ir.nodes import Program, ops_named
from hawk.ir.types import Array, Type
from hawk.library import routines
from hawk.passes.faults import FaultSite
from hawk.passes.pipeline import lower
from hawk.passes.workspaces import workspaces
from hawk.running.prepasses import Prepass, prepasses_for


class Compiled(NamedTuple):
    """A lowered program, and a backend's code for it."""

    program: Program
    backend: Backend
    executable: Executable
    sites: Sequence[FaultSite]
    prepasses: Sequence[Prepass]

    def workspace_items(self, arrays: Mapping[str, Array]) -> int:
        """Counts the items that each sample needs in workspaces, for series such as these."""
        return sum(size * len(arrays[series]) for _, size, series in workspaces(self.program))

    def fault(self, sample: int, number: int, first_sample: int, prefix: str = "") -> Fault:
        """Makes the error for the sample and the number that a control block reports."""
        kind, message, location = self.sites[number - 1]
        sample += first_sample
        text = f"in sample {sample} of {self.program.name!r}, {message}"
        if location:
            text = f"{location}: {text}\n    {linecache.getline(*location).strip()}".rstrip()
        error = FAULTS[kind](prefix + text)
        error.sample = sample
        return error


def compile_program(program: Program, backend: Backend, precision: Type, cache: Cache) -> Compiled:
    if "print" not in backend.native and (op := next(ops_named(program.body, "print"), None)):
        raise CompileError(
            f"{op.location}: the backend {backend.target!r} cannot print; remove the print, "
            "or debug on the interpreter: eagle.deploy(kernel, targets=('numpy',))"
        )
    lowered, sites = lower(program, precision, backend.native, routines)
    executable = backend.compile(lowered, cache)
    return Compiled(lowered, backend, executable, sites, prepasses_for(lowered, backend, cache))
