"""The passes between a scheduled program and a backend, in their order."""

from hawk.ir.limits import require_within_limits
from hawk.ir.nodes import Program
from hawk.ir.types import Type
from hawk.passes.expand import Routines, expand
from hawk.passes.faults import FaultSite, thread_faults
from hawk.passes.hoist import hoist
from hawk.passes.sharing import protect_updates
from hawk.passes.sharing.claims import expand_claims
from hawk.passes.simplify import drop_dead_code
from hawk.passes.sortedness import expand_orders
from hawk.passes.specialize import specialize
from hawk.passes.workspaces import add_workspaces


def lower(
    program: Program, precision: Type, native: frozenset[str], routines: Routines
) -> tuple[Program, list[FaultSite]]:
    """The program that a backend with these `native` operations compiles, and its faults."""
    require_within_limits(program)  # a list of kernels, or a reverse, may outgrow its parts
    are_apart, program = program.keeps_samples_apart, specialize(program, precision)
    if not are_apart:
        program = protect_updates(program)
    program, sites = thread_faults(expand_orders(expand_claims(program)))
    # Before it is expanded a routine moves whole, branches and all. Afterwards its parts can.
    program = hoist(add_workspaces(drop_dead_code(program)))
    return hoist(drop_dead_code(expand(program, native, routines))), sites
