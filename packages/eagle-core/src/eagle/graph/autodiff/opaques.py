"""The derivative of an opaque node, which is the rule that the user gives for it."""

from collections.abc import Collection, Mapping

from eagle.graph.autodiff.derivative import Derivative, Snapshot
from eagle.graph.autodiff.shadows import Shadows
from eagle.records import WHO, Rule, shaped
from eagle.records.gradients import accumulate, exported, imported, is_strong_zero, source_of, take
from hawk.errors import BadType, NotDifferentiable, UnknownName
from hawk.ir import Array

_Arrays = Mapping[str, Array]


class OpaqueDerivative(Derivative[_Arrays]):
    """Saves what the node declares that it reads, and hands that to the user's rule."""

    takes_rule = True

    def __init__(self, name: str, reads: _Arrays, writes: _Arrays, *, is_undeclared: bool) -> None:
        super().__init__(name, reads, writes)
        self._primals, self.is_undeclared = reads, is_undeclared
        self._who = f"{WHO}: node {name!r}"

    def save(self, snapshot: Snapshot) -> _Arrays:
        if not (self.reads and self.writes):  # then no gradient passes through it
            return {}
        return {name: snapshot(array) for name, array in self._primals.items()}

    def pull_back(
        self, saved: _Arrays, varied: Collection[str], shadows: Shadows, vjps: Mapping[str, Rule]
    ) -> None:
        if self.is_undeclared:
            raise NotDifferentiable(
                f"{self._who} declares nothing, so it may change any array; wrap it in "
                "eagle.graph.opaque(function, reads={...}, writes={...}), which may be empty"
            )
        bars = {name: take(shadows[a]) for name, a in self.writes.items() if a.dtype.kind == "f"}
        if not varied or all(map(is_strong_zero, bars.values())):
            return
        for name in varied:
            if (dtype := self.reads[name].dtype).kind != "f":
                raise NotDifferentiable(
                    f"{self._who} reads {name!r}, which holds {dtype}, and gradients pass only "
                    "through floats; declare a view of it as floats, in every node that uses it"
                )
        if self.name not in vjps:
            raise NotDifferentiable(
                f"{self._who} is opaque, and the gradient passes through it; give its rule, as "
                f"vjps={{{self.name!r}: rule}}, where rule(primals, cotangents) returns a dict"
            )
        found = self._apply(vjps[self.name], saved, bars)
        for name, bar in self._checked(found, varied).items():
            accumulate(shadows[self.reads[name]], imported(bar, self.reads[name]))

    def _apply(self, rule: Rule, saved: _Arrays, bars: _Arrays) -> object:
        """Calls the rule with copies, so that it may write to them."""
        primals = {
            name: exported(array, array.dtype, source_of(self._primals[name]), is_gradient=False)
            for name, array in saved.items()
        }
        cotangents = {
            name: exported(bar, bar.dtype, source_of(self.writes[name]))
            for name, bar in bars.items()
        }
        try:
            return rule(primals, cotangents)
        except Exception as error:
            error.add_note(f"{self._who}: its rule raised this")
            raise

    def _checked(self, found: object, varied: Collection[str]) -> _Arrays:
        """Reads what the rule returned."""
        who = f"{WHO}: the rule of node {self.name!r}"
        remedy = f"return a dict with a gradient, or None, for {', '.join(map(repr, varied))}"
        if not isinstance(found, Mapping):
            raise BadType(f"{who} returned a {type(found).__name__}; {remedy}")
        if odd := [name for name in found if name not in self._primals]:
            raise UnknownName(f"{who} returned {odd[0]!r}, which the node does not read; {remedy}")
        if missing := [name for name in varied if name not in found]:
            raise NotDifferentiable(f"{who} returned nothing for {missing[0]!r}; {remedy}")
        return {
            name: shaped(who, name, found[name], self.reads[name].shape)
            for name in varied
            if found[name] is not None
        }
