"""The passes between a scheduled program and a backend, as one list. `HAWK_DUMP` shows each."""

from collections.abc import Callable, Mapping
from functools import partial

from hawk.ir import Program, Type
from hawk.ir.dumping import Dump
from hawk.ir.limits import require_within_limits
from hawk.ir.memory import Extent
from hawk.passes.bounds import drop_needless_checks
from hawk.passes.draws import with_position
from hawk.passes.expand import Routines, expand
from hawk.passes.extents import fix_extents
from hawk.passes.faults import FaultSite, thread_faults
from hawk.passes.hoist import hoist
from hawk.passes.loops import forward_stores, fuse_loops, thin_loops
from hawk.passes.scopes import separate_scopes
from hawk.passes.sharing import expand_claims, protect_updates
from hawk.passes.side_tables import add_workspaces
from hawk.passes.simplify import drop_dead_code
from hawk.passes.slot_arrays import expand_params, planes_as_series
from hawk.passes.sortedness import expand_orders
from hawk.passes.specialize import specialize


def lower(
    program: Program,
    precision: Type,
    native: frozenset[str],
    routines: Routines,
    capacities: Mapping[Extent, int] = {},
) -> tuple[Program, list[FaultSite]]:
    """Gives the program that a backend with these `native` operations compiles, and its faults."""
    sites: list[FaultSite] = []
    stages: list[tuple[str, Callable[[Program], Program]]] = [
        ("position", with_position),
        ("extents", partial(fix_extents, capacities=capacities)),
        ("params", partial(expand_params, native=native)),
        ("planes", planes_as_series),
        ("specialize", partial(specialize, precision=precision)),
        ("sharing", protect_updates),
        ("claims", expand_claims),
        ("orders", expand_orders),
        ("bounds", drop_needless_checks),
        ("thinning", thin_loops),
        ("fusion", fuse_loops),
        ("forwarding", forward_stores),
        ("faults", partial(thread_faults, sites=sites)),
        ("dead-code", drop_dead_code),
        ("workspaces", add_workspaces),
        ("hoist", hoist),  # before `expand`, a routine moves whole, branches and all
        ("expand", partial(expand, native=native, routines=routines)),
        ("dead-code", drop_dead_code),
        ("hoist", hoist),  # and now its parts can
        ("scopes", separate_scopes),
    ]
    require_within_limits(program)  # a list of kernels, or a reverse, may outgrow its parts
    dump = Dump.start(program, precision)
    for name, stage in stages:
        program = stage(program)
        if dump:
            dump.add_program(name, program)
    return program, sites
