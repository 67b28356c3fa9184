"""Writes the derivative rule of `with_slope`, as a user's primitive has its own written."""

from hawk.frontend.evaluate import calls
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.values.model import Num
from hawk.ir import Region, Value, Var
from hawk.ir.builder import Block
from hawk.ir.copier import Copier


class _Repeater(Copier):
    """Copies a region within its own program, so what it takes from outside stays as it is."""

    def value(self, value: Value) -> Value:
        return self.values.get(value, value)


def with_slope(frame: Frame, value: object, x: object, slope: object) -> object:
    """Gives `value` the slope `slope(result)` by `x`, in branches that no run takes."""
    if not (isinstance(x, Num) and isinstance(x.value, Var)):
        return value
    builder, lift, type = frame.builder, frame.scalars.lift, x.value.type
    result = builder.op("detach", lift(value, type), x.value, type=type)
    with builder.inside(Block()) as block:  # which is translated once, and copied into each rule
        factor = block.region([lift(calls.call(frame, slope, [Num(result)], {}), type)])
    # Forward mode puts a use of the result after its rule. The reverse of that must meet the use
    # before it meets its own rule, so that one comes first.
    for mode, source, target in ("vjp", result, x.value), ("jvp", x.value, result):
        condition = builder.op("mode", attribute=(mode,))
        with builder.inside(Block()) as block:
            change = builder.op("derivative", source)
            product = builder.op("mul", change, *_Repeater(builder).inline(factor))
            builder.effect("contribute", target, product)
        builder.branch(condition, block.region(()), Region((), ()))
    return Num(result)
