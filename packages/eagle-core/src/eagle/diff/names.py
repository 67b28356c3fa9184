"""The names by which a user calls the quantities of a run, and the arrays that come with them."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from eagle.records import Quantity, Record, Rule, Shape, shaped
from hawk.arrays import Argument, labels_of, require_same_labels, structured
from hawk.errors import BadType, NotDifferentiable, UnknownName, can_call, suggestion
from hawk.groups import COMPLEX, REAL, Group, assembled, is_within, split, whole_of
from hawk.ir import Array
from hawk.running import wrt_names


class Side(NamedTuple):
    """The inputs or the outputs of a run. `what` is an array of theirs, as errors call it."""

    what: str
    #: Gives the shape of a quantity there, or None if it is not on this side.
    shape: Callable[[Quantity], Shape | None]

    @classmethod
    def inputs(cls, what: str) -> "Side":
        return cls(what, lambda quantity: quantity.gradient_shape)

    @classmethod
    def outputs(cls, what: str) -> "Side":
        return cls(what, lambda quantity: quantity.seed_shape)


class Names:
    """Finds the quantities of a record for `who`, which is one of `eagle.diff`'s functions."""

    def __init__(self, who: str, record: object) -> None:
        if not isinstance(record, Record):
            remedy = (
                "pass its .record"
                if hasattr(record, "record")
                else "simulate with record=True, or launch a graph after build(record=True)"
            )
            raise BadType(f"{who}: {reprlib.repr(record)} is no record; {remedy}")
        self.who, self._labels = who, record._labels
        self._labelled, self._opaque = record._labelled, record._opaque
        self._meanings: dict[str, dict[Quantity, str]] = defaultdict(dict)
        self._planes: dict[str, str] = {}
        theirs = {label.plane for label in self._labels if not label.is_ours}
        for node, plane, quantity, is_ours in self._labels:
            full = f"{node}.{plane}"
            for name in (full,) if is_ours and plane in theirs else (full, plane):
                self._meanings[name].setdefault(quantity, full)
                self._planes[name] = plane
        self._classes = record._groups

    def _inside(self, name: object) -> list[str]:
        """Lists the names of the arrays in a complex value or an object. An array has none."""
        if not isinstance(name, str) or name in self._meanings:
            return []
        return [
            own
            for own, plane in self._planes.items()
            if is_within(own, name) and len(own) - len(name) < len(plane)  # and not a whole node
        ]

    def assembled(self, name: str, arrays: Mapping[str, Any]) -> Any:
        """Gives what a name stands for, from the arrays in it."""
        if name in arrays:
            return arrays[name]
        inside = {own: array for own, array in arrays.items() if is_within(own, name)}
        return assembled(name, inside, self._groups_of(inside), structured.made)

    def _groups_of(self, names: Iterable[str]) -> dict[str, Group]:
        """Finds the groups around some arrays. Where a class is unknown, a namespace serves."""
        groups = {}
        for name in names:
            plane = self._planes.get(name) or whole_of(self._planes.get(name + REAL, ""))
            for end in (i for i, letter in enumerate(plane) if letter in ".:"):
                own = self._classes.get(plane[:end].removeprefix("saved."), Group(""))
                groups[name.removesuffix(plane[end:])] = COMPLEX if plane[end] == ":" else own
        return groups

    def listed(self, side: Side) -> dict[str, Quantity]:
        """Gives the float quantities of a side, each by its shortest name."""
        named = {label.quantity for label in self._labels if not label.is_ours}
        found = {}
        for node, plane, quantity, is_ours in self._labels:
            is_there = quantity.is_float and side.shape(quantity) is not None
            if is_there and not (is_ours and quantity in named):
                is_plain = [*self._meanings.get(plane, ())] == [quantity]
                found[plane if is_plain else f"{node}.{plane}"] = quantity
        return found

    def find(self, side: Side, name: object) -> Quantity:
        who, what = self.who, side.what
        spelt = re.sub(r"\.(real|imag)$", r":\1", name) if isinstance(name, str) else ""
        meanings = self._meanings.get(str(name)) or self._meanings.get(spelt, {})
        if len(meanings) > 1:
            options = " or ".join(map(repr, meanings.values()))
            raise UnknownName(f"{who}: {what} {name!r} could be several arrays; write {options}")
        for quantity in meanings:
            if not quantity.is_float:
                raise NotDifferentiable(
                    f"{who}: {what} {name!r} holds integers or bools, which have no derivative; "
                    "leave it out, or declare it a float"
                )
            if side.shape(quantity) is not None:
                return quantity
        known = dict.fromkeys(map(whole_of, self.listed(side)))
        hint = "" if meanings else suggestion(str(name), known)
        hint = hint or f"; give one of {', '.join([*known][:20])}"
        raise UnknownName(f"{who}: this run has nothing for {what} {name!r}{hint}")

    def chosen(self, side: Side, option: str, names: object) -> dict[str, Quantity]:
        """Finds the quantities that an option names."""
        found: dict[str, Quantity] = {}
        for name in wrt_names(self.who, names, option):
            inside = self._inside(name)
            offered = [own for own in inside if self._is_offered(side, own)]
            found |= {own: self.find(side, own) for own in offered or inside[:1] or [name]}
        return found

    def _is_offered(self, side: Side, name: str) -> bool:
        return any(one.is_float and side.shape(one) is not None for one in self._meanings[name])

    def given(self, side: Side, option: str, arrays: object) -> list[tuple[Quantity, Array]]:
        """Reads the arrays of an option, each of which has the shape of the quantity it names."""
        if not isinstance(arrays, Mapping):
            raise BadType(f"{self.who}: {option} must name each array, as in {{'x': np.ones(n)}}")
        found, labelled = [], [*self._labelled]
        for name, value in self._split(side, self._itemized(arrays)):
            quantity = self.find(side, name)
            shape, slot = side.shape(quantity), quantity.slot
            found.append((quantity, shaped(f"{self.who}: the {option}", name, value, shape, slot)))
            is_table = bool(slot and slot.role.is_shared)
            labelled += labels_of(self.who, [Argument(name, value, not is_table, is_table)])
        require_same_labels(self.who, labelled)
        return found

    def _itemized(self, arrays: Mapping[str, object]) -> Iterator[tuple[str, object]]:
        """Yields the arrays by name. A list may stand for `t_events[0]` and those after it."""
        for name, value in arrays.items():
            if isinstance(value, list | tuple) and (
                f"{name}[0]" in self._meanings or self._inside(f"{name}[0]")
            ):
                yield from ((f"{name}[{i}]", x) for i, x in enumerate(value) if x is not None)
            else:
                yield name, value

    def _split(
        self, side: Side, arrays: Iterable[tuple[str, object]]
    ) -> Iterator[tuple[str, object]]:
        """Yields the arrays, with the parts of each complex one and the floats of each object."""
        for name, value in arrays:
            if inside := [own for own in self._inside(name) if self._is_offered(side, own)]:
                parts = partial(structured.parts, self.who, self._groups_of(inside), ())
                yield from split({name: value}, inside, parts).items()
            else:
                yield name, value

    def rules(self, option: str, rules: object) -> Mapping[str, Rule]:
        """Checks the rules of an option, which are by the names of opaque nodes."""
        who = self.who
        if rules is None:
            return {}
        if not isinstance(rules, Mapping):
            raise BadType(f"{who}: {option} must name each node, as in {{'damp': rule}}")
        for name, rule in rules.items():
            if name not in self._opaque:
                hint = suggestion(str(name), self._opaque) or "; leave it out"
                raise UnknownName(
                    f"{who}: {option} has {name!r}, which is no opaque node of this run{hint}"
                )
            if not can_call(rule):
                raise BadType(f"{who}: {option}[{name!r}] is {reprlib.repr(rule)}; give a function")
        return rules


class Found(dict[str, Any]):
    """A dict that also answers to the other names of its arrays, which an `option` has chosen."""

    def __init__(
        self,
        names: Names,
        side: Side,
        option: str,
        keys: Mapping[str, Quantity],
        found: Mapping[Quantity, Any],
        asked: Collection[str],
    ) -> None:
        """What is complex comes whole, unless its parts were `asked` for by name."""
        arrays = {key: found[quantity] for key, quantity in keys.items()}
        wholes = dict.fromkeys(key if key in asked else whole_of(key) for key in keys)
        super().__init__({key: names.assembled(key, arrays) for key in wholes})
        self._names, self._side, self._option, self._found = names, side, option, found

    def __missing__(self, key: str) -> Any:
        inside = self._names.chosen(self._side, self._option, key)
        if not all(quantity in self._found for quantity in inside.values()):
            raise UnknownName(
                f"{self._names.who}: {self._side.what} {key!r} was not asked for; "
                f"add it to {self._option}"
            )
        return self._names.assembled(key, {own: self._found[one] for own, one in inside.items()})

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)
