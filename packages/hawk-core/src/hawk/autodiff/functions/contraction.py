"""Fuses a derivative's products with its sums, as those of one that is written by hand are."""

from collections import Counter
from collections.abc import Collection, Sequence

from hawk.autodiff.activity import varied
from hawk.ir import Op, Program, Value, walk
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.nodes import operands_of, regions_of


def contracted(derivative: Program, seeds: Collection[str]) -> Program:
    """Makes an fma of each sum of derivatives that has one product, which nothing else uses.

    Only what follows from the `seeds` changes, so the function's own values keep their bits. As in
    a kernel's source, two products do not fuse, and so equal ones cancel exactly.
    """
    linear, uses = varied(derivative, seeds), Counter(derivative.body.yields)
    products: set[Value] = set()
    for statement in walk(derivative.body):
        uses.update(operands_of(statement))
        uses.update(value for region in regions_of(statement) for value in region.yields)
        if isinstance(statement, Op) and statement.name == "mul" and statement.results[0] in linear:
            products.update(statement.results)

    def fused(builder: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
        places = [i for i, value in enumerate(op.operands) if value in products]
        if op.name != "add" or len(places) != 1 or uses[op.operands[places[0]]] > 1:
            return None
        product = builder.origin(operands.pop(places[0]))
        assert product is not None
        return [builder.op("fma", *product.operands, *operands)]

    return rewrite(derivative, fused)
