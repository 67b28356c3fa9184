"""Takes back one run of an opaque node, by the rule that the user gives for it."""

from collections.abc import Collection, Mapping

from eagle.diff.reversals import Keep, Plane, Reversal
from eagle.diff.shadows import Shadows, view_key
from eagle.graph.steps import Opaque
from eagle.records import WHO, Rule, shaped
from eagle.records.gradients import accumulate, handed_over, is_nothing, signed, source_of, taken
from hawk.errors import BadType, NotDifferentiable, UnknownName
from hawk.ir.types import Array


class OpaqueReversal(Reversal[dict[str, Array]]):
    def __init__(self, name: str, node: Opaque) -> None:
        reads = {plane: array for plane, array, writes in node.declared if not writes}
        writes = {plane: array for plane, array, writes in node.declared if writes}
        planes = [Plane(*pair) for pair in reads.items()]
        for plane, array in writes.items():
            if plane not in reads:
                planes.append(Plane(plane, array))
            elif view_key(array) != view_key(reads[plane]):  # one name, and two arrays
                planes.append(Plane(f"{plane}.written", array))
        super().__init__(name, planes, reads, writes)
        self._primals, self.is_undeclared = reads, node.is_barrier
        self._who = f"{WHO}: node {name!r}"

    def note(self, keep: Keep) -> dict[str, Array]:
        may_need_rule = self.reads and self.writes
        return {name: keep(array) for name, array in self._primals.items() if may_need_rule}

    def undo(
        self,
        noted: dict[str, Array],
        varied: Collection[str],
        shadows: Shadows,
        vjps: Mapping[str, Rule],
    ) -> None:
        if self.is_undeclared:
            raise NotDifferentiable(
                f"{self._who} declares nothing, so it may change any array; wrap it in "
                "eagle.graph.opaque(function, reads={...}, writes={...}), which may be empty"
            )
        bars = {name: taken(shadows[a]) for name, a in self.writes.items() if a.dtype.kind == "f"}
        if not varied or all(map(is_nothing, bars.values())):
            return
        self._require_floats(varied)
        found = self._apply(self._rule(vjps), noted, bars)
        for name, bar in self._checked(found, varied).items():
            accumulate(shadows[self.reads[name]], signed(bar, self.reads[name]))

    def _require_floats(self, varied: Collection[str]) -> None:
        for name in varied:
            if (dtype := self.reads[name].dtype).kind != "f":
                raise NotDifferentiable(
                    f"{self._who} reads {name!r}, which holds {dtype}, and gradients pass only "
                    "through floats; declare a view of it as floats, in every node that uses it"
                )

    def _rule(self, vjps: Mapping[str, Rule]) -> Rule:
        if self.name not in vjps:
            raise NotDifferentiable(
                f"{self._who} is opaque, and the gradient passes through it; give its rule, as "
                f"vjps={{{self.name!r}: rule}}, where rule(primals, cotangents) returns a dict"
            )
        return vjps[self.name]

    def _apply(self, rule: Rule, noted: Mapping[str, Array], bars: Mapping[str, Array]) -> object:
        """It gets copies, so it may write to them."""
        primals = {
            name: handed_over(array, array.dtype, source_of(self._primals[name]), is_signed=False)
            for name, array in noted.items()
        }
        cotangents = {
            name: handed_over(bar, bar.dtype, source_of(self.writes[name]))
            for name, bar in bars.items()
        }
        try:
            return rule(primals, cotangents)
        except Exception as error:
            error.add_note(f"{self._who}: its rule raised this")
            raise

    def _checked(self, found: object, varied: Collection[str]) -> dict[str, Array]:
        who = f"{WHO}: the rule of node {self.name!r}"
        remedy = f"return a dict with a gradient, or None, for {', '.join(map(repr, varied))}"
        if not isinstance(found, Mapping):
            raise BadType(f"{who} returned a {type(found).__name__}; {remedy}")
        for name in (name for name in found if name not in self._primals):
            raise UnknownName(f"{who} returned {name!r}, which the node does not read; {remedy}")
        for name in (name for name in varied if name not in found):
            raise NotDifferentiable(f"{who} returned nothing for {name!r}; {remedy}")
        return {
            name: shaped(who, name, found[name], self.reads[name].shape)
            for name in varied
            if found[name] is not None
        }
