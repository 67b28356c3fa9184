"""`reverse`: finds the arrays that seeds and gradients name, and asks the record for the rest."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from eagle.records import WHO, Label, Quantity, Record, Rule, shaped
from hawk.arrays import Argument, labels_of, require_same_labels
from hawk.errors import BadType, NotDifferentiable, UnknownName, can_call, out_of_memory, suggestion
from hawk.running import wrt_names


class _Names:
    """The names by which a user may call the quantities of a run."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self.labels = labels
        self.meanings: dict[str, dict[Quantity, str]] = defaultdict(dict)
        theirs = {label.plane for label in labels if not label.is_ours}
        for node, plane, quantity, is_ours in labels:
            full = f"{node}.{plane}"
            for name in (full,) if is_ours and plane in theirs else (full, plane):
                self.meanings[name].setdefault(quantity, full)

    def listed(self, test: Callable[[Quantity], bool]) -> dict[str, Quantity]:
        """Gives the float quantities that pass a test, each by its shortest name."""
        named = {label.quantity for label in self.labels if not label.is_ours}
        found = {}
        for node, plane, quantity, is_ours in self.labels:
            if quantity.is_float and test(quantity) and not (is_ours and quantity in named):
                is_plain = [*self.meanings.get(plane, ())] == [quantity]
                found[plane if is_plain else f"{node}.{plane}"] = quantity
        return found

    def find(self, what: str, name: object, test: Callable[[Quantity], bool]) -> Quantity:
        meanings = self.meanings.get(name, {}) if isinstance(name, str) else {}
        if len(meanings) > 1:
            options = " or ".join(map(repr, meanings.values()))
            raise UnknownName(f"{WHO}: {what} {name!r} could be several arrays; write {options}")
        for quantity in meanings:
            if not quantity.is_float:
                raise NotDifferentiable(
                    f"{WHO}: {what} {name!r} holds integers or bools, which have no derivative; "
                    "leave it out, or declare it a float"
                )
            if test(quantity):
                return quantity
        known = self.listed(test)
        hint = "" if meanings else suggestion(str(name), known)
        hint = hint or f"; give one of {', '.join([*known][:20])}"
        raise UnknownName(f"{WHO}: this run has nothing for {what} {name!r}{hint}")


def _takes_seed(quantity: Quantity) -> bool:
    return quantity.seed_shape is not None


def _has_gradient(quantity: Quantity) -> bool:
    return quantity.gradient_shape is not None


class _Gradients(dict[str, Any]):
    """A dict that also answers to the other names of its arrays."""

    def __init__(
        self, names: _Names, keys: Mapping[str, Quantity], found: dict[Quantity, Any]
    ) -> None:
        super().__init__({key: found[quantity] for key, quantity in keys.items()})
        self._names, self._found = names, found

    def __missing__(self, key: str) -> Any:
        quantity = self._names.find("the gradient of", key, _has_gradient)
        if quantity not in self._found:
            raise UnknownName(f"{WHO}: the gradient of {key!r} was not asked for; add it to wrt")
        return self._found[quantity]

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)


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
    if not isinstance(record, Record):
        remedy = (
            "pass its .record"
            if hasattr(record, "record")
            else "simulate with record=True, or launch a graph after build(record=True)"
        )
        raise BadType(f"{WHO}: {reprlib.repr(record)} is no record; {remedy}")
    if not isinstance(seeds, Mapping):
        raise BadType(f"{WHO}: seeds must name each array, as in {{'x': np.ones(n)}}")
    known, given, labelled = _Names(record._labels), [], [*record._labelled]
    for name, seed in seeds.items():
        quantity = known.find("the seed", name, _takes_seed)
        array = shaped(f"{WHO}: the seeds", name, seed, quantity.seed_shape, quantity.slot)
        given.append((quantity, array))
        is_table = bool(quantity.slot and quantity.slot.role.is_shared)
        labelled += labels_of(WHO, [Argument(name, seed, not is_table, is_table)])
    require_same_labels(WHO, labelled)
    if wrt is None:
        keys = known.listed(lambda quantity: _has_gradient(quantity) and not quantity.is_optional)
    else:
        keys = {n: known.find("the gradient of", n, _has_gradient) for n in wrt_names(WHO, wrt)}
    with out_of_memory(WHO):
        found = record._gradients(given, dict.fromkeys(keys.values()), _rules(record, vjps))
    return _Gradients(known, keys, found)


def _rules(record: Record, vjps: object) -> Mapping[str, Rule]:
    if vjps is None:
        return {}
    if not isinstance(vjps, Mapping):
        raise BadType(f"{WHO}: vjps must name each node, as in {{'damp': rule}}")
    for name, rule in vjps.items():
        if name not in record._opaque:
            hint = suggestion(str(name), record._opaque) or "; leave it out"
            raise UnknownName(
                f"{WHO}: vjps has {name!r}, which is no opaque node of this run{hint}"
            )
        if not can_call(rule):
            raise BadType(f"{WHO}: vjps[{name!r}] is {reprlib.repr(rule)}; give a function")
    return vjps
