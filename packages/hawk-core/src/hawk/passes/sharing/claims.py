"""Claims: a sample faults where it meets another at an item, unless both use it in one way.

A claimed table gets a companion of one word for each number, which tells who has used that in this
launch, and how. The launch's step is in the word, so nothing is cleared between launches.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hawk.ir.copier import Copier
from hawk.ir.nodes import NO_LIMIT, TRUE, Element, Op, Program, Role, Slot, Value, ops_named
from hawk.ir.operations import USES
from hawk.ir.terms import Term
from hawk.ir.types import Type
from hawk.passes.sharing.items import item_of
from hawk.passes.side_tables import CLAIMS, side_table_name

# A word holds the sample in its lowest bits, then the use, and then the step and a set bit.
_USE_AT, _STEP_AT, _STEP_BITS = 34, 36, 26
_MANY = (1 << _USE_AT) - 1


class Claim(NamedTuple):
    """The attribute of a `claim`. Its operands are the item's indices."""

    table: str
    component: str
    use: str
    message: str

    @classmethod
    def of(cls, op: Op) -> "Claim":
        assert op.attribute is not None
        return cls(*map(str, op.attribute))


def use_of(op: Op, store: str) -> str:
    """How an access uses its item. `store` is the use of one that replaces it."""
    if op.name in ("read", "peek"):
        return "read"
    return store if op.name in ("write", "atomic_exchange") else "atomic"


def with_claims(program: Program, stores: Mapping[str, str], message: str) -> Program:
    """Puts a claim before each access to the tables in `stores`, which has the use of a store.

    `message` is that of the fault, with a field for the `table`.
    """
    return _Claimer(stores, message).program(program) if stores else program


class _Claimer(Copier):
    def __init__(self, stores: Mapping[str, str], message: str) -> None:
        super().__init__()
        self.stores, self.message = stores, message

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if isinstance(op.attribute, Element) and op.attribute.slot in self.stores:
            (table, component), indices = item_of(op._replace(operands=tuple(operands)))
            use, message = use_of(op, self.stores[table]), self.message.format(table=table)
            self.builder.effect("claim", *indices, attribute=(table, str(component), use, message))
        return super().op(op, operands)


def expand_claims(program: Program) -> Program:
    """Turns each `claim` into a compare-and-swap of its word, and a check."""
    tables = {Claim.of(op).table for op in ops_named(program.body, "claim")}
    if not tables:
        return program
    words = [
        Slot(
            side_table_name(CLAIMS, slot.name), Role.MUTABLE_TABLE, Type.I64, slot.shape, slot.axes
        )
        for slot in program.slots
        if slot.name in tables
    ]
    return replace(_Expander().program(program), slots=(*program.slots, *words))


class _Expander(Copier):
    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name != "claim":
            return super().op(op, operands)
        builder, claim = self.builder, Claim.of(op)
        element = Element(side_table_name(CLAIMS, claim.table), int(claim.component))
        use, own = USES.index(claim.use), USES.index("own")
        me = Term(builder, builder.op("sample")) & _MANY
        now = Term(builder, builder.op("step")) & (1 << _STEP_BITS) - 1 | 1 << _STEP_BITS
        mine = now.shl(_STEP_AT) | me

        def attempt(_: Value, word: Value, _is_free: Value) -> list[Value]:
            seen = Term(builder, word)
            is_new, is_mine = seen.shr(_STEP_AT).ne(now), (seen & _MANY).eq(me)
            is_alike = (seen.shr(_USE_AT) & len(USES) - 1).eq(use)
            is_free = is_new | is_mine | (is_alike if use != own else is_new)
            wanted = is_mine.select(is_alike.select(seen, mine | own << _USE_AT), seen | _MANY)
            wanted = is_new.select(mine | use << _USE_AT, wanted)
            is_due = is_free & wanted.ne(seen)

            def swap() -> list[Value]:
                values = *operands, word, wanted.value
                return [builder.op("atomic_cas", *values, type=Type.I64, attribute=element)]

            (found,) = builder.when(is_due.value, swap)
            return [(is_due & seen.ne(Term(builder, found))).value, found, is_free.value]

        first = builder.op("peek", *operands, type=Type.I64, attribute=element)
        *_, is_free = builder.repeat(NO_LIMIT, [first, TRUE], attempt)
        builder.effect("check", is_free, attribute=("value", claim.message))
        return ()
