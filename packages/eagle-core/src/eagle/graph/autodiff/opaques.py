"""The derivative of an opaque node, which is the rule that the user gives for each mode."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from eagle.graph.autodiff.derivative import Derivative, Snapshot
from eagle.graph.autodiff.shadows import Shadows
from eagle.records import FORWARD, REVERSE, Rule, shaped
from eagle.records.gradients import accumulate, exported, imported, is_strong_zero, source_of, take
from hawk.arrays import transfers
from hawk.errors import BadType, NotDifferentiable, UnknownName
from hawk.ir import Array

_Arrays = Mapping[str, Array]


class _Mode(NamedTuple):
    """The words of one mode. Its rule is `given` derivatives, and returns those of a `side`."""

    who: str
    option: str
    derivative: str
    given: str
    side: str


_REVERSE = _Mode(REVERSE, "vjps", "gradient", "cotangents", "read")
_FORWARD = _Mode(FORWARD, "jvps", "tangent", "tangents", "write")


class OpaqueDerivative(Derivative[_Arrays]):
    """Saves what the node declares that it reads, and hands that to the user's rule."""

    takes_rule = True

    def __init__(self, name: str, reads: _Arrays, writes: _Arrays, *, is_undeclared: bool) -> None:
        super().__init__(name, reads, writes)
        self._primals, self._written, self.is_undeclared = reads, writes, is_undeclared

    def save(self, snapshot: Snapshot) -> _Arrays:
        if not (self.reads and self.writes):  # then no gradient passes through it
            return {}
        return {name: snapshot(array) for name, array in self._primals.items()}

    def pull_back(
        self, saved: _Arrays, varied: Collection[str], shadows: Shadows, vjps: Mapping[str, Rule]
    ) -> None:
        self._require_declared(_REVERSE)
        bars = {name: take(shadows[a]) for name, a in _floats(self.writes).items()}
        if varied and not all(map(is_strong_zero, bars.values())):
            targets = {name: self.reads[name] for name in varied}
            found = self._apply(_REVERSE, vjps, saved, bars, self.writes, targets)
            for name, bar in found.items():
                accumulate(shadows[targets[name]], imported(bar, targets[name]))

    def push_forward(
        self, saved: _Arrays, varied: Collection[str], shadows: Shadows, jvps: Mapping[str, Rule]
    ) -> None:
        self._require_declared(_FORWARD)
        dots = {name: transfers.copied(shadows[a]) for name, a in _floats(self.reads).items()}
        for array in _floats(self.writes).values():
            take(shadows[array])
        if not all(map(is_strong_zero, dots.values())):
            found = self._apply(_FORWARD, jvps, saved, dots, self.reads, self.writes)
            for name, dot in found.items():
                transfers.assign(shadows[self.writes[name]], imported(dot, self.writes[name]))

    def _require_declared(self, mode: _Mode) -> None:
        if self.is_undeclared:
            raise NotDifferentiable(
                f"{mode.who}: node {self.name!r} declares nothing, so it may change any array; "
                "wrap it in eagle.graph.opaque(function, reads={...}, writes={...}), which may be "
                "empty"
            )

    def _apply(
        self,
        mode: _Mode,
        rules: Mapping[str, Rule],
        saved: _Arrays,
        given: _Arrays,
        sources: _Arrays,
        targets: _Arrays,
    ) -> _Arrays:
        """Calls the rule with copies, which it may write to. It answers for the `targets`."""
        who = f"{mode.who}: node {self.name!r}"
        for name, array in targets.items():
            if array.dtype.kind != "f":
                raise NotDifferentiable(
                    f"{who} {mode.side}s {name!r}, which holds {array.dtype}, and "
                    f"{mode.derivative}s pass only through floats; declare a view of it as floats, "
                    "in every node that uses it"
                )
        if self.name not in rules:
            raise NotDifferentiable(
                f"{who} is opaque, and the {mode.derivative} passes through it; give its rule, as "
                f"{mode.option}={{{self.name!r}: rule}}, where rule(primals, {mode.given}) returns "
                "a dict"
            )
        primals = {
            name: exported(array, array.dtype, source_of(self._primals[name]), is_gradient=False)
            for name, array in saved.items()
        }
        copies = {name: exported(d, d.dtype, source_of(sources[name])) for name, d in given.items()}
        try:
            found = rules[self.name](primals, copies)
        except Exception as error:
            error.add_note(f"{who}: its rule raised this")
            raise
        return self._checked(mode, found, targets)

    def _checked(self, mode: _Mode, found: object, targets: _Arrays) -> _Arrays:
        """Reads what the rule returned."""
        who, listed = f"{mode.who}: the rule of node {self.name!r}", ", ".join(map(repr, targets))
        remedy = f"return a dict with a {mode.derivative}, or None, for {listed}"
        if not isinstance(found, Mapping):
            raise BadType(f"{who} returned a {type(found).__name__}; {remedy}")
        declared = self._primals if mode is _REVERSE else self._written
        if odd := [name for name in found if name not in declared]:
            raise UnknownName(
                f"{who} returned {odd[0]!r}, which the node does not {mode.side}; {remedy}"
            )
        if missing := [name for name in targets if name not in found]:
            raise NotDifferentiable(f"{who} returned nothing for {missing[0]!r}; {remedy}")
        return {
            name: shaped(who, name, found[name], array.shape)
            for name, array in targets.items()
            if found[name] is not None
        }


def _floats(arrays: _Arrays) -> _Arrays:
    return {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
