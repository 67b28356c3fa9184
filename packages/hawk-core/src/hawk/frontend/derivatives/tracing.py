"""Evaluates one call of a helper apart from the code around it, and inlines its derivative."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from hawk.autodiff.functions.jacobians import jacobian
from hawk.autodiff.functions.outlining import Trace, outlined
from hawk.frontend.derivatives.leaves import Inputs, Leaf, Outputs, map_whole
from hawk.frontend.derivatives.slopes import Slopes
from hawk.frontend.evaluate import calls
from hawk.frontend.evaluate.frame import Frame, overriding
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values.identity import identified, is_value, made_from
from hawk.frontend.values.instances import class_of, fields_of, is_record, remade
from hawk.frontend.values.model import CONTAINERS, INT, Instance, Num, Pair
from hawk.frontend.values.objects import describe, is_array, is_scalar
from hawk.frontend.values.trees import children, rebuilt
from hawk.ir.builder import Block


class Call(NamedTuple):
    """A call to differentiate, by the arguments at some `places`. `who` names it in messages."""

    who: str
    function: object
    args: Sequence[object]
    named: Mapping[str, object]
    places: Sequence[int]
    #: Whether the function must return one float.
    is_gradient: bool


class Differentiated(NamedTuple):
    """What a call gives, with its derivatives."""

    #: The float that the function of a gradient returns.
    value: Num | None
    #: A tree like the result. Each leaf is a list with a tree like each argument, of its slopes.
    slopes: Any


def differentiate(frame: Frame, call: Call, *, is_single: bool) -> Differentiated:
    """Writes a call with its derivatives. If it `is_single`, one tree stands for each list."""
    scalars, heap, who = frame.scalars, frame.scalars.heap, call.who
    inputs, outputs = Inputs(scalars, who), Outputs(scalars, who)
    plain = {i: _plain(frame, call.args[i]) for i in call.places}
    by = {i: map_whole(partial(inputs.add, f"argument {i}"), plain[i]) for i in call.places}
    outer, location, site = heap.scratch, frame.builder.location, (*frame.translation.calls, who)

    with (
        frame.builder.inside(Block()) as block,
        overriding(frame.translation, donated=None),
        overriding(scalars, is_differentiated=True),
    ):
        given = {i: map_whole(partial(inputs.stand_in, site), tree) for i, tree in by.items()}
        args = [remade(scalars, given[i]) if i in given else x for i, x in enumerate(call.args)]
        result = _plain(frame, calls.call(frame, call.function, args, call.named))
        of = map_whole(outputs.add, _checked(call, result))
    for side, what in (inputs, "arguments have"), (outputs, "result has"):
        if not side.numbers and not side.series:
            raise Refusal(f"{who} cannot be made: the function's {what} no float; give it one")

    results = [*outputs.parts[0].slots, *outputs.lengths.values()]
    region, own = block.region([*outputs.numbers, *outputs.lengths]), heap.scratch - outer
    trace = Trace(who, region, results, inputs.variables, inputs.arrays, own, outer)
    function = in_python(outlined, trace, inputs.parts, outputs.parts)
    slopes = Slopes(
        scalars, function, in_python(jacobian, function, contracts=scalars.contract), inputs
    )
    frame.builder.location = location
    lengths = {old: Num(slopes.stored[slot.rows[0]], INT) for old, slot in outputs.lengths.items()}

    def block_of(output: Leaf, input: Leaf) -> object:
        found = made_from(scalars, slopes.block(output, input), [*plain.values()])
        if not is_array(found) or is_value(found):
            return found
        return identified(
            scalars, found, (*site, output.part, output.first, input.part, input.first)
        )

    def by_arguments(output: Leaf) -> object:
        shape = tuple(lengths[n.value] if isinstance(n, Num) else n for n in output.shape)
        for length, bound in zip(shape, output.bounds, strict=True):
            heap.note_length(length, bound)
        of_input = partial(block_of, replace(output, shape=shape))
        trees = tuple(map_whole(of_input, by[place]) for place in call.places)
        return trees[0] if is_single else trees

    value = Num(slopes.stored[results[0].rows[0]]) if call.is_gradient else None
    return Differentiated(value, remade(scalars, map_whole(by_arguments, of)))


def _plain(frame: Frame, tree: object) -> object:
    """Gives a tree whose objects are the kernel's, and hold their fields' present values."""
    if is_record(tree):
        fields = fields_of(frame.scalars, tree)
        return Instance(class_of(tree), {key: _plain(frame, x) for key, x in fields.items()})
    if isinstance(tree, tuple | list | dict):
        return rebuilt(tree, [_plain(frame, item) for item in children(tree) or ()])
    return tree


def _checked(call: Call, result: object) -> object:
    if (
        not call.is_gradient
        and _has_complex(result)
        and (len(call.places) > 1 or isinstance(call.args[call.places[0]], CONTAINERS))
    ):
        raise Refusal(
            f"{call.who} cannot be made: a complex result has slopes by one real number or array "
            "only; return its .real and .imag"
        )
    if call.is_gradient and not is_scalar(result):
        remedy = "return a float" if result is None else "return one float, or use jacobian"
        remedy = "return its .real or abs" if isinstance(result, Pair) else remedy
        raise Refusal(
            f"{call.who} cannot be made: the function returns {describe(result)}; {remedy}"
        )
    return result


def _has_complex(tree: object) -> bool:
    return isinstance(tree, Pair) or any(map(_has_complex, children(tree) or ()))
