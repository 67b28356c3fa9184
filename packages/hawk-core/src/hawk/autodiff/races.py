"""Makes a derivative fault where samples race in a table, since its value would be wrong.

Samples that only add to an item do not race.
"""

from collections import defaultdict
from collections.abc import Collection

from hawk.autodiff.activity import varied
from hawk.ir import Axis, Const, Element, Op, Program, Role, Row, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.nodes import ops_in
from hawk.ir.operations import Claim
from hawk.passes.sharing.accumulations import accumulated
from hawk.passes.sharing.claims import use_of, with_claims
from hawk.passes.sharing.items import accesses, item_of, table_of, uniform_values
from hawk.passes.simplify import drop_dead_code

_RACE = (
    "another sample uses the same item of {table!r}, which one of them changes, so the derivative "
    "would depend on their order; give each sample its own items, only add to the table, or read "
    "it in a later kernel"
)


def racing_reads(program: Program) -> set[Value]:
    """Gives the reads of an item to which the samples add, where that is one item for them all."""
    params = {slot.name for slot in program.slots_of(Role.PARAM)}
    tables = {slot.name for slot in program.slots if slot.role.is_shared}
    #: Equal numbers for values that are made alike. Those that differ by sample have none.
    numbers: dict[object, int] = {}
    shared: dict[Value, int] = {}
    reads: dict[Value, object] = {}
    sums = set()
    for op in ops_in(*program.body.statements):
        if not op.results:
            continue
        operands = [(v.value,) if isinstance(v, Const) else shared.get(v) for v in op.operands]
        place = op.attribute
        if op.name == "atomic_add":
            sums.add((place, *operands[:-1]))
        elif None not in operands:
            if isinstance(place, Element):
                reads[op.results[0]] = (place, *operands)
            is_param = isinstance(place, Row) and place.slot in params
            is_length = isinstance(place, Axis) and place.slot in tables
            if is_param or is_length or (operands and place is None):
                recipe = op.name, op.results[0].type, place, *operands
                shared[op.results[0]] = numbers.setdefault(recipe, len(numbers))
    return {value for value, item in reads.items() if item in sums}


def with_race_checks(program: Program, inputs: Collection[str]) -> Program:
    """Gives the program with claims on each table in which a race could show."""
    tables = {slot.name for slot in program.slots_of(Role.MUTABLE_TABLE)}
    if not tables:
        return program
    adding = accumulated(program, tables, is_exact=False)
    # Which of two stores stays makes no difference if they have the same derivative.
    distinct = varied(adding, inputs) - uniform_values(adding)
    samples = {op.results[0] for op in ops_named(adding.body, "sample")}
    uses: dict[str, set[str]] = defaultdict(set)
    contended = set()
    for op in accesses(adding.body, tables):
        element, indices = item_of(op)
        uses[element.slot].add(use_of(op, "own" if op.operands[-1] in distinct else "store"))
        if indices[0] not in samples:
            contended.add(element.slot)
    stores = {
        table: "own" if "own" in uses[table] else "store"
        for table in contended
        if "own" in uses[table] or len(uses[table]) > 1
    }
    return with_claims(program, stores, _RACE)


def without_needless_claims(
    derivative: Program, original: Program, shadows: Collection[str]
) -> Program:
    """Keeps the claims on the tables that it reads, or of whose stores it takes the derivative."""
    claims = [Claim.of(op) for op in ops_named(derivative.body, "claim")]
    tables = {claim.table for claim in claims}
    tables &= {slot.name for slot in original.slots_of(Role.MUTABLE_TABLE)}
    if not tables:
        return derivative
    bare = _unclaimed(derivative, tables)
    needed = {table_of(op) for op in accesses(bare.body, tables)}
    needed |= {c.table for c in claims if c.table in shadows and c.use in ("store", "own")}
    return _unclaimed(derivative, tables - needed)


def _unclaimed(program: Program, tables: Collection[str]) -> Program:
    def drop(_: Builder, op: Op, _operands: list[Value]) -> list[Value] | None:
        return [] if op.name == "claim" and Claim.of(op).table in tables else None

    return drop_dead_code(rewrite(program, drop))
