"""Writes IR, folding constants and sharing repeated operations as it goes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from hawk.ir.identities import Replacement, simplified
from hawk.ir.memory import Attribute, Axis
from hawk.ir.nodes import If, Location, Loop, Op, Region, Statement
from hawk.ir.operations import OPERATIONS
from hawk.ir.terms import Term
from hawk.ir.types import Type
from hawk.ir.values import FALSE, TRUE, Const, Value, Var, is_undefined

#: Writes some statements, and gives the values that they make, if any.
Work = Callable[[], Sequence[Value] | None]


class Block:
    """The statements of a region that is being written."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.shared: list[Hashable] = []
        self.is_open = False

    def region(self, yields: Sequence[Value]) -> Region:
        """Gives the statements so far as a region."""
        return Region(tuple(self.statements), tuple(yields))


class Builder:
    """Appends statements to the innermost open block."""

    def __init__(self) -> None:
        self.block = Block()
        self.block.is_open = True
        self.location: Location | None = None
        self._origins: dict[Value, Op] = {}
        self._homes: dict[Value, Block] = {}
        self._shared: dict[Hashable, Var] = {}

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        """Writes into `block`, which will become a region of a statement of the current one."""
        outer, self.block = self.block, block
        block.is_open = True
        try:
            yield block
        finally:
            block.is_open = False
            while block.shared:
                del self._shared[block.shared.pop()]
            self.block = outer

    def region(self, work: Work) -> Region:
        """Gives a region of what `work` writes, which yields what that returns."""
        with self.inside(Block()) as block:
            return block.region(work() or ())

    def sees(self, value: Value) -> bool:
        """Tells whether a statement written now may use `value`."""
        return isinstance(value, Const) or self._homes[value].is_open

    def origin(self, value: Value) -> Op | None:
        """Gives the operation that made a value, if one did."""
        return self._origins.get(value)

    def variable(self, type: Type) -> Var:
        """Gives a new variable that belongs to the current block."""
        variable = Var(type)
        self._homes[variable] = self.block
        return variable

    def op(
        self, name: str, *operands: Value, type: Type | None = None, attribute: Attribute = None
    ) -> Value:
        """Writes an operation, and gives its result. `type` is needed unless the operands tell."""
        operation = OPERATIONS[name]
        type = type or operation.rule.infer([operand.type for operand in operands])
        assert type is not None, f"{name} needs the type of its result"
        simpler = simplified(name, operands, type, attribute, self._origins)
        if isinstance(simpler, Replacement):
            return self.op(simpler.name, *simpler.operands, type=type)
        if simpler is not None:
            return simpler

        key = name, operands, type, attribute
        if key in self._shared:
            return self._shared[key]
        result = self.variable(type)
        self._origins[result] = op = Op(name, operands, (result,), attribute, self.location)
        self.block.statements.append(op)
        if operation.is_pure:
            self._shared[key] = result
            self.block.shared.append(key)
        return result

    def effect(self, name: str, *operands: Value, attribute: Attribute = None) -> None:
        """Writes an operation that has no result."""
        if name != "check" or operands != (TRUE,):
            self.block.statements.append(Op(name, operands, (), attribute, self.location))

    def copy(self, op: Op, operands: Sequence[Value]) -> list[Value]:
        """Writes an operation again on other operands, and gives its results."""
        if not op.results:
            self.effect(op.name, *operands, attribute=op.attribute)
            return []
        return [self.op(op.name, *operands, type=op.results[0].type, attribute=op.attribute)]

    def term(self, name: str, *operands: Value, attribute: Attribute = None) -> Term:
        """Writes an operation whose result is an i64, and gives that with Python's operators."""
        return Term(self, self.op(name, *operands, type=Type.I64, attribute=attribute))

    def length(self, slot: str, axis: int = 0) -> Value:
        """Gives the length of a table or a series along one axis."""
        return self.op("length", attribute=Axis(slot, axis))

    def any_of(self, flags: Iterable[Value]) -> Value:
        """Writes whether any of some bools holds."""
        return reduce(partial(self.op, "or"), [FALSE, *flags])

    def all_of(self, flags: Iterable[Value]) -> Value:
        """Writes whether all of some bools hold."""
        return reduce(partial(self.op, "and"), [TRUE, *flags])

    def check(self, condition: Value, message: str) -> None:
        """Writes a check that faults with a `ValueError` unless the condition holds."""
        self.effect("check", condition, attribute=("value", message))

    def branch(
        self, condition: Value, then: Region, otherwise: Region, *, rare: bool = False
    ) -> list[Value]:
        """Writes an `if`, and gives what its chosen side yields."""
        pairs = list(zip(then.yields, otherwise.yields, strict=True))
        results: dict[tuple[Value, Value], Var] = {}
        for a, b in pairs:
            # Among the rare path's results, a selection costs the common path nothing.
            chosen = rare and a != b and not is_undefined(a) and not is_undefined(b)
            if (a, b) not in results and (chosen or not (self.sees(a) and self.sees(b))):
                results[a, b] = self.variable(a.type)
        if results or then.statements or otherwise.statements:
            then = Region(then.statements, tuple(a for a, _ in results))
            otherwise = Region(otherwise.statements, tuple(b for _, b in results))
            self.block.statements.append(
                If(condition, then, otherwise, tuple(results.values()), rare, self.location)
            )
        return [results.get((a, b)) or self.select(condition, a, b) for a, b in pairs]

    def when(self, condition: Value, work: Work) -> Sequence[Value]:
        """Does `work` where the condition holds. Gives its values there, and zeros elsewhere."""
        if condition == TRUE:
            return work() or ()
        then = self.region(work)
        return self.branch(condition, then, Region((), tuple(Const(v.type) for v in then.yields)))

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        """Gives `a` where the condition holds, and `b` elsewhere."""
        if a == FALSE or b == TRUE:
            condition, a, b = self.op("not", condition), b, a
        return self.op("select", condition, a, b)

    def repeat(
        self, limit: Value, initial: Sequence[Value], iteration: Callable[..., Sequence[Value]]
    ) -> tuple[Var, ...]:
        """Writes a loop. `iteration` takes the loop's arguments, and gives what it yields."""
        with self.inside(Block()) as block:
            arguments = [self.variable(value.type) for value in (limit, *initial)]
            body = block.region(iteration(*arguments))
        return self.loop(limit, initial, arguments, body)

    def for_each(self, count: Value, work: Callable[[Value], object]) -> None:
        """Writes a loop that does `work` for each index below `count`."""
        with self.inside(Block()) as block:
            work(index := self.variable(Type.I64))
        self.loop(count, [], [index], block.region([TRUE]))

    def loop(
        self, limit: Value, initial: Sequence[Value], arguments: Sequence[Var], body: Region
    ) -> tuple[Var, ...]:
        """Writes a loop of a finished body. Gives the count of iterations and the last values."""
        results = tuple(self.variable(argument.type) for argument in arguments)
        self.block.statements.append(
            Loop(limit, tuple(initial), tuple(arguments), body, results, self.location)
        )
        return results
