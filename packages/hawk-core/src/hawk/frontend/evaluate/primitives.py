"""Inlines primitives, which are functions with derivative rules of their own.

A primitive's result is detached from its body. Each rule follows in a branch that no run takes,
so it is plain IR that is stored with the kernel, and `hawk.diff` finds it there.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from hawk.frontend.evaluate.closure import Closure
from hawk.frontend.evaluate.frame import Frame, overriding
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import tensors
from hawk.frontend.values.identity import dissolved
from hawk.frontend.values.model import Num
from hawk.frontend.values.objects import describe, from_python, is_array, is_scalar
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import children, float_values, leaves, map_leaves
from hawk.ir import Const, Element, Region, Type, Value
from hawk.ir.builder import Block, Builder
from hawk.ir.nodes import ops_in

_Function = Callable[..., Any]
#: `call(frame, function, args, named)`
_Call = Callable[[Frame, Any, Sequence[object], Mapping[str, object]], object]
#: Values, each with what a rule adds to its derivative.
_Contributions = Iterator[tuple[Value, object]]

_FORMS = {"jvp": "jvp(*inputs, *tangents)", "vjp": "vjp(*inputs, bar)"}
_EFFECTS = "atomic", "calls", "draw", "write"


class Primitive:
    """A function with its own derivative rules. Python can call it as it is."""

    def __init__(self, name: str, function: _Function, rules: Mapping[str, _Function]) -> None:
        functools.update_wrapper(self, function)
        self.name, self.function, self.rules = name, function, rules

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self.function(*args, **named)

    def __reduce__(self) -> str:
        """Pickles it by name, as a function is."""
        return self.function.__qualname__

    def __repr__(self) -> str:
        return f"<primitive {self.name!r}>"


def inline_primitive(
    frame: Frame,
    call: _Call,
    primitive: Primitive,
    args: Sequence[object],
    named: Mapping[str, Any],
) -> object:
    """Writes a primitive's body and then its rules, and gives its result."""
    bound = in_python(inspect.signature(primitive.function).bind, *args, **named)
    bound.apply_defaults()
    use = _PrimitiveCall(
        frame, call, primitive, [dissolved(from_python(value)) for value in bound.args]
    )
    # A rule may call its own primitive. Two levels of that give second derivatives, and end.
    active_rules = frame.translation.active_rules
    with overriding(frame.translation, active_rules=[*active_rules, primitive]):
        for mode in _FORMS:
            use.write_rule(mode, is_too_deep=active_rules.count(primitive) >= 2)
    return use.result


class _PrimitiveCall:
    """One call of a primitive. Making it writes the body."""

    def __init__(
        self, frame: Frame, call: _Call, primitive: Primitive, inputs: list[object]
    ) -> None:
        self.frame, self.builder, self.call = frame, frame.builder, call
        self.who, self.rules = f"the primitive {primitive.name!r}", primitive.rules
        if any(isinstance(leaf, Closure) for leaf in leaves(inputs)):
            raise Refusal(
                f"{self.who} cannot see what a function of the kernel uses; pass it numbers"
            )
        tables = (leaf for leaf in leaves(inputs) if isinstance(leaf, TableView))
        self.items = [_an_item(frame.builder, t) for t in tables if t.slot.type.is_float]
        self.inputs, self.sources = inputs, float_values(inputs)
        self.result = map_leaves(
            self._detached, dissolved(call(frame, primitive.function, inputs, {}))
        )

    def _detached(self, leaf: object) -> object:
        scalars = self.frame.scalars
        if is_array(leaf):  # a constant, to which a rule may still give a slope
            return map_leaves(self._detached, tensors.scalarized(leaf))
        if not is_scalar(leaf) or not scalars.is_float(leaf):
            return leaf
        value = scalars.lift(leaf, Type.FLOAT)
        return Num(self.builder.op("detach", value, *self.sources, *self.items, type=Type.FLOAT))

    def write_rule(self, mode: str, *, is_too_deep: bool) -> None:
        if mode in self.rules and not is_too_deep:
            self._write(mode, self._jvp() if mode == "jvp" else self._vjp())
        else:
            remedy = "its rules nest too deeply" if mode in self.rules else "give it one"
            self._write(mode, self._missing(mode, self.sources, f"has no {mode}; {remedy}"))
        if self.items:
            reason = "has no rule towards a table; leave that out of wrt"
            self._write(mode, self._missing(mode, self.items, reason))

    def _write(self, mode: str, contributions: _Contributions) -> None:
        """Writes a rule's branch. The `contributions` write their code as they are iterated."""
        builder, lift = self.builder, self.frame.scalars.lift
        condition = builder.op("mode", attribute=(mode,))
        with builder.inside(Block()) as block:
            for target, found in list(contributions):
                builder.effect("contribute", target, lift(found, target.type))
        if any(op.name.startswith(_EFFECTS) for op in ops_in(*block.statements)):
            raise Refusal(f"the {mode} of {self.who} draws, or changes a table; do that outside it")
        builder.branch(condition, block.region(()), Region((), ()))

    def _derivative(self, leaf: object) -> object:
        if values := float_values(leaf):
            return Num(self.builder.op("derivative", *values))
        is_numeric = is_scalar(leaf) or is_array(leaf)
        return tensors.elementwise(lambda _: 0.0, leaf) if is_numeric else None

    def _apply(self, mode: str, *changing: object) -> object:
        rule, args = self.rules[mode], [*self.inputs, *map_leaves(self._derivative, changing)]
        try:
            inspect.signature(rule).bind(*args)
        except TypeError:
            raise Refusal(
                f"the {mode} of {self.who} must take {len(args)} arguments; write {_FORMS[mode]}"
            ) from None
        except ValueError:  # it has no signature, so the call itself will tell
            pass
        return dissolved(self.call(self.frame, rule, args, {}))

    def _jvp(self) -> _Contributions:
        found = self._apply("jvp", *self.inputs)
        yield from _matched(f"the jvp of {self.who}", "its result", self.result, found)

    def _vjp(self) -> _Contributions:
        who, count = f"the vjp of {self.who}", len(self.inputs)
        found = self._apply("vjp", self.result)
        is_tuple = isinstance(found, tuple | list) and (count > 1 or len(found) == 1)
        parts = children(found) if is_tuple else [found]
        if parts is None or len(parts) != count:
            raise Refusal(
                f"{who} returns {describe(found)}; return a tuple of {count}, "
                "with a gradient or None for each input"
            )
        for i, (value, part) in enumerate(zip(self.inputs, parts, strict=True)):
            if part is not None:
                yield from _matched(who, f"input {i + 1}", value, part)

    def _missing(self, mode: str, inputs: list[Value], problem: str) -> _Contributions:
        """A rule that makes a derivative which needs it fail, with `problem`."""
        outputs, reason = float_values(self.result), (f"{self.who} {problem}",)
        sources, targets = (inputs, outputs) if mode == "jvp" else (outputs, inputs)
        for source in sources:
            self.builder.op("derivative", source)
        for target in targets:
            yield target, Num(self.builder.op("missing", type=target.type, attribute=reason))


def _an_item(builder: Builder, table: TableView) -> Value:
    """One item of a table, which stands for all of it among what a result depends on."""
    slot, indices = table.slot, [Const(Type.I64, 0)] * table.slot.axes
    return builder.op(table.reading, *indices, type=slot.type, attribute=Element(slot.name, 0))


def _matched(who: str, what: str, like: object, found: object) -> _Contributions:
    """Each float of `like` with its part of what a rule has returned."""
    if not float_values(like):
        return
    parts, own = children(found), children(like)
    if is_scalar(like) or is_array(like):
        if (is_scalar(found) or is_array(found) or parts) and (
            (items := tensors.items_of(found)).shape == tensors.items_of(like).shape
        ):
            for leaf, item in zip(leaves(like), items.flat, strict=True):
                yield from ((value, item) for value in float_values(leaf))
            return
    elif parts and own and len(parts) == len(own):
        for item, part in zip(own, parts, strict=True):
            if part is not None:
                yield from _matched(who, what, item, part)
        return
    raise Refusal(
        f"{who} returns {describe(found)} for {what}, which is {describe(like)}; match it"
    )
