"""Has tangents round in the quickest way, for a derivative whose last bits nothing depends on."""

from collections import Counter
from collections.abc import Collection, Sequence

from hawk.autodiff.activity import varied
from hawk.ir import Op, Program, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.terms import Term
from hawk.passes.simplify import drop_dead_code

# From so many divisions by one number on, its inverse pays.
_SHARED = 3


def hastened(derivative: Program, seeds: Collection[str]) -> Program:
    """Fuses every sum of tangents with a product, and divides them by a shared inverse.

    Only what follows from the `seeds` changes, so the function's own values keep their bits.
    """
    linear, divisions = varied(derivative, seeds), ops_named(derivative.body, "div")
    divisors = Counter(op.operands[1] for op in divisions if op.operands[0] in linear)

    def quicker(builder: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
        terms, found = [Term(builder, value) for value in operands], None
        if op.name == "add" and linear.issuperset(op.operands):
            found = _fused(builder, *terms) or _fused(builder, *reversed(terms))
        elif op.name == "div" and op.operands[0] in linear and divisors[op.operands[1]] >= _SHARED:
            found = terms[0] * (1 / terms[1])
        return [found.value] if found else None

    return drop_dead_code(rewrite(derivative, quicker))


def _fused(builder: Builder, term: Term, rest: Term) -> Term | None:
    """Adds a product by an fma, or a sum of two by two. Anything else gives None."""
    made = builder.origin(term.value)
    if not made or made.name not in ("mul", "fma"):
        return None
    a, b, *addend = (Term(builder, value) for value in made.operands)
    if not addend:
        return a.fma(b, rest)
    other = builder.origin(addend[0].value)
    inner = _fused(builder, addend[0], rest) if other and other.name == "mul" else None
    return inner and a.fma(b, inner)
