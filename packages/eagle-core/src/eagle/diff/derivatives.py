"""`reverse`, `forward` and `jacobian`: each finds the arrays named, and asks the record."""

from collections.abc import Collection, Mapping
from typing import Any

from eagle.diff.names import Found, Names, Side
from eagle.records import FORWARD, JACOBIAN, REVERSE, Record, Rule
from hawk.arrays import structured
from hawk.errors import NotDifferentiable, out_of_memory
from hawk.groups import PARTS, whole_of
from hawk.running import wrt_names


def reverse(
    record: Record | None,
    seeds: Mapping[str, object],
    wrt: str | Collection[str] | None = None,
    vjps: Mapping[str, Rule] | None = None,
) -> dict[str, Any]:
    """Gives the gradients of the sum of `seeds[name] * (the final value of name)`.

    A name is `"node.plane"`, or a bare one that denotes one array.

    Args:
        record: That of a simulation or a solve with `record=True`, or of a graph after
            `build(record=True)` and a launch.
        seeds: By name, an array with the shape of that output.
        wrt: The names of the gradients to make. By default, all.
        vjps: By name, the rule of each opaque node. `rule(primals, cotangents)` gets dicts of what
            that read, and of the gradients of what it wrote, and returns those of what it read.

    Returns:
        By name, the gradient by each value at the start. It has the shape that was given, so what
        the samples share gets a sum.

    Examples:
        >>> import eagle, hawk
        >>> grow = hawk.kernel("def grow(x: Mutable[Scalar], rate: Param): x *= rate")
        >>> result = eagle.simulate(grow, [1.0, 5.0], 2.0, max_steps=3, record=True)
        >>> reverse(result.record, {"x": [1.0, 1.0]})
        {'x': array([8., 8.]), 'rate': np.float64(72.0)}
    """
    names, inputs = Names(REVERSE, record), Side.inputs("the gradient of")
    assert record is not None
    given = names.given(Side.outputs("the seed"), "seeds", seeds)
    asked = [] if wrt is None else wrt_names(REVERSE, wrt)
    if wrt is None:
        keys = {name: one for name, one in names.listed(inputs).items() if not one.is_optional}
    else:
        keys = names.chosen(inputs, "wrt", asked)
    with out_of_memory(REVERSE):
        found = record._gradients(given, dict.fromkeys(keys.values()), names.rules("vjps", vjps))
    return Found(names, inputs, "wrt", keys, found, asked)


def forward(
    record: Record | None,
    tangents: Mapping[str, object],
    of: str | Collection[str] | None = None,
    jvps: Mapping[str, Rule] | None = None,
) -> dict[str, Any]:
    """Gives how fast each final value changes, when the values at the start change by `tangents`.

    It is the mirror of `reverse`, and has the same names.

    Args:
        record: That of a simulation or a solve with `record=True`, or of a graph after
            `build(record=True)` and a launch.
        tangents: By name, an array with the shape in which that input was given. An omitted one
            is zero.
        of: The names of the outputs whose tangents to make. By default, all.
        jvps: By name, the rule of each opaque node. `rule(primals, tangents)` gets dicts of what
            that read, and of the tangents of that, and returns those of what it wrote.

    Returns:
        By name, the tangent of each output, in the shape of that output.

    Examples:
        >>> import eagle, hawk
        >>> grow = hawk.kernel("def grow(x: Mutable[Scalar], rate: Param): x *= rate")
        >>> result = eagle.simulate(grow, [1.0, 5.0], 2.0, max_steps=3, record=True)
        >>> forward(result.record, {"rate": 1.0})
        {'x': array([12., 60.])}
    """
    names, outputs = Names(FORWARD, record), Side.outputs("the tangent of")
    assert record is not None
    given = names.given(Side.inputs("the tangent of"), "tangents", tangents)
    asked = [] if of is None else wrt_names(FORWARD, of, "of")
    keys = names.listed(outputs) if of is None else names.chosen(outputs, "of", asked)
    with out_of_memory(FORWARD):
        found = record._tangents(given, dict.fromkeys(keys.values()), names.rules("jvps", jvps))
    return Found(names, outputs, "of", keys, found, asked)


def jacobian(record: Record | None, of: str | Collection[str], wrt: str | Collection[str]) -> Any:
    """Gives each sample's own Jacobian, with all its directions from one run.

    Args:
        record: That of a simulation or a solve with `record=True`.
        of: The name of an output, such as `"x"` or `"saved.x"`, or several.
        wrt: The name of an input, or several. One that the samples share has a slope in each.

    Returns:
        An array of the shape `(*one sample's output, *one sample's input, n)`. Several names give
        a dict in its place, so with several of both a block is `found[of][wrt]`.

    Examples:
        >>> import eagle, hawk
        >>> turn = hawk.kernel("def turn(r: Mutable[Vector[2]]): r = vec(-r[1], 2 * r[0])")
        >>> result = eagle.simulate(turn, [1.0, 0.0], samples=1, max_steps=3, record=True)
        >>> jacobian(result.record, "r", "r")[..., 0]
        array([[ 0.,  2.],
               [-4.,  0.]])
    """
    names = Names(JACOBIAN, record)
    assert record is not None
    outputs = names.chosen(Side.outputs("the output"), "of", of)
    inputs = names.chosen(Side.inputs("the input"), "wrt", wrt)
    if whole := next((whole_of(name) for name in inputs if name.endswith(PARTS)), None):
        raise NotDifferentiable(
            f"{JACOBIAN}: {whole!r} is complex, and has a slope by each part; ask for "
            f"'{whole}.real' and '{whole}.imag'"
        )
    with out_of_memory(JACOBIAN):
        blocks = record._jacobians(*(dict.fromkeys(side.values()) for side in (outputs, inputs)))
    columns = {
        by: structured.with_complex({name: blocks[one, input] for name, one in outputs.items()})
        for by, input in inputs.items()
    }
    found = {
        name: {by: column[name] for by, column in columns.items()}
        for name in map(whole_of, outputs)
    }
    rows = {
        n: names.assembled(wrt, row) if isinstance(wrt, str) else row for n, row in found.items()
    }
    return names.assembled(of, rows) if isinstance(of, str) else rows
