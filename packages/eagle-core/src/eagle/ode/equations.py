"""What a solver finds in the IR and in the mass: the switches, and the matrices of a stiff step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eagle.ode.functions import STATE, TIME, Functions
from eagle.ode.holding import Holding, held
from eagle.ode.invariants import Invariants, invariants_of
from eagle.ode.jacobians import Jacobian, jacobian_of
from eagle.ode.linear.factoring import Factoring
from eagle.ode.linear.orderings import matched_rows
from eagle.ode.linear.pencils import Pencil
from eagle.ode.linear.products import Product
from eagle.ode.mass import Mass
from eagle.ode.slots import WHO
from hawk import Kernel
from hawk.errors import BadValue
from hawk.generating import (
    Builder,
    find_jumps,
    find_watches,
    kernel_from,
    kernel_of,
    rewrite,
    size_of,
    unrolled,
    without_watches,
)
from hawk.ir import Array, Const, Op, Program, Role, Value

# For the analyses of a stiff method, the loops of `f` are unrolled within so many operations.
_LONGEST_UNROLLED = 20_000


@dataclass(frozen=True, eq=False)
class Inertia:
    """A mass matrix whose constraints are rows of zeros, and the matrix of a step of no length."""

    product: Product
    is_constraint: Array
    has_constraints: bool
    factoring: Factoring


@dataclass(frozen=True, eq=False)
class Implicit:
    """What a stiff method needs. It has a factoring for each of its `couplings`."""

    jacobian: Jacobian
    couplings: Sequence[Array]
    factorings: Sequence[Factoring]
    mass: Inertia | None
    invariants: Invariants | None


@dataclass(frozen=True, eq=False)
class Equations:
    """`slope` takes the time, the state, what it needs to hold switches, and the arguments."""

    slope: Kernel
    #: None if `f` never jumps or looks up by the time, and the events' gaps are plain.
    holding: Holding | None
    #: The operations in a copy of it.
    size: int
    implicit: Implicit | None


def equations_of(
    functions: Functions, mass: Mass | None, couplings: Sequence[Array], *, with_kinks: bool
) -> Equations:
    """Gives the equations. `with_kinks` makes a switch of each kink too."""
    width, matrix = functions.width, None
    if mass:
        matrix, mixture = mass.separated()
        if not np.array_equal(mixture, np.eye(width)):
            functions = replace(functions, slope=_mixed(functions.slope, Product.of(mixture)))
    watches = find_watches(functions.slope.program, TIME, [STATE])
    functions = replace(functions, slope=_unwatched(functions.slope))
    slope, holding, gaps = functions.slope, None, len(functions.surfaces)
    program, jumps = find_jumps(
        _with_gaps(functions), TIME, [STATE], gaps=gaps, with_kinks=with_kinks
    )
    if jumps or watches:
        slope, holding = held(program, jumps, watches)
    implicit = _implicit(slope, matrix, couplings) if couplings else None
    return Equations(slope, holding, size_of(slope.program), implicit)


def _unwatched(kernel: Kernel) -> Kernel:
    program = without_watches(kernel.program)
    return kernel if program is kernel.program else kernel_from(program)


def _implicit(slope: Kernel, matrix: Array | None, couplings: Sequence[Array]) -> Implicit:
    program, width = slope.program, slope.program.slots[1].shape[0]
    is_constant = np.zeros(width, bool)
    for row, value in zip(program.stores, program.body.yields, strict=True):
        is_constant[row.component] = matrix is None and isinstance(value, Const) and not value.value
    flat = unrolled(program, _LONGEST_UNROLLED)
    jacobian = jacobian_of(slope, flat, is_constant)
    invariants = invariants_of(flat) if flat and matrix is None else None
    pencil, mass = Pencil(np.eye(width), jacobian.sources, np.arange(width)), None
    if matrix is not None:
        instant = _instant(matrix, jacobian.sources)
        pencil, is_constraint = replace(instant, sources=jacobian.sources), instant.is_constraint
        factoring = Factoring.of(instant, may_be_sparse=False)
        mass = Inertia(Product.of(matrix), is_constraint, bool(is_constraint.any()), factoring)
    factorings = tuple(Factoring.of(pencil.coupled(blocks)) for blocks in couplings)
    return Implicit(jacobian, couplings, factorings, mass, invariants)


def _instant(matrix: Array, sources: Array) -> Pencil:
    """Gives the pencil of a step of no length, unless its very pattern makes it singular."""
    sources = np.where(matrix.any(axis=1, keepdims=True), -1, sources)
    rows = matched_rows((matrix != 0) | (sources >= 0))
    if rows is None:
        raise BadValue(
            f"{WHO}: the constraints do not fix the components that mass leaves free, so the "
            "problem has an index above 1, or too few equations; differentiate a constraint by t "
            "until such a component appears in it"
        )
    return Pencil(matrix, sources, rows)


def _mixed(slope: Kernel, mixture: Product) -> Kernel:
    def mixed(*values: object) -> Array:
        return mixture.times(slope(*values))

    slots = [slot for slot in slope.program.slots if slot.role is not Role.RESULT]
    return kernel_of(mixed, slope.program.name, (), slots, checked=False)


def _with_gaps(functions: Functions) -> Program:
    """Gives the program of the slope and then of each gap, whose pieces no step may skip."""
    slope = functions.slope
    if not functions.surfaces:
        return slope.program
    programs = (without_watches(one.gap.program) for one in functions.surfaces)
    gaps = [kernel_from(rewrite(program, _without_effects)) for program in programs]

    def both(*values: object) -> tuple[object, ...]:
        return slope(*values), *[gap(*values) for gap in gaps]

    slots = [slot for slot in slope.program.slots if slot.role is not Role.RESULT]
    return kernel_of(both, slope.program.name, (), slots, checked=True).program


def _without_effects(_: Builder, op: Op, _operands: list[Value]) -> Sequence[Value] | None:
    return () if op.name in ("check", "print") else None
