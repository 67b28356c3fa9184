"""Calls a helper's derivative from Python, as a kernel of one sample that is made for the call."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hawk.arrays import elements, structured
from hawk.definition import Signature
from hawk.frontend.derivatives.leaves import FLOAT, map_whole
from hawk.frontend.evaluate.frame import Frame, Staged
from hawk.frontend.values import sweeps, tensors
from hawk.frontend.values.buffers import View, c_strides
from hawk.frontend.values.cells import unboxed
from hawk.frontend.values.identity import fresh, identified
from hawk.frontend.values.model import Instance, LocalList, Pair
from hawk.frontend.values.objects import is_array
from hawk.frontend.values.table_arrays import as_array
from hawk.groups import field_names, of_fields
from hawk.ir import Array, Role, Slot, Type
from hawk.kernels import Kernel
from hawk.library.translation import translate_variadic

_GIVEN = Slot("given", Role.TABLE, Type.FLOAT, axes=1)
_FOUND = Slot("found", Role.MUTABLE_TABLE, Type.FLOAT, axes=1)


@dataclass(frozen=True)
class _Place:
    """Where a number or an array lies in one of the two tables."""

    first: int
    shape: tuple[int, ...]

    @property
    def end(self) -> int:
        return self.first + math.prod(self.shape)

    def view(self, table: View) -> View:
        return table.relaid(self.first, self.shape, c_strides(self.shape), self.shape)


def call_now(
    name: str,
    function: Staged,
    args: Sequence[object],
    named: Mapping[str, object],
    places: Collection[int],
) -> Any:
    """Gives what a call of the function in a kernel would, as floats and NumPy's arrays.

    The arguments at `places` are data, and the others are constants, as globals are.
    """
    call = _Call(name, function, args, named, places)

    def run(given: Any, found: Any) -> None:
        call(given, found)

    made = translate_variadic(run, name, (_GIVEN, _FOUND), (), checked=True)
    is_single = call.arrays and all(array.dtype == np.float32 for array in call.arrays)
    dtype = np.float32 if is_single else np.float64
    given = np.concatenate([array.ravel() for array in call.arrays], dtype=dtype)
    found = np.zeros(call.count, dtype)
    Kernel(made.program, Signature.of(made))(given, found, samples=1)

    def result(place: _Place) -> object:
        items = found[place.first : place.end].reshape(place.shape)
        return items if place.shape else items.item()

    return _with_plain_lists(map_whole(result, call.result))


def _with_plain_lists(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _with_plain_lists(item) for key, item in tree.items()}
    if isinstance(tree, Pair):
        whole = structured.joined(*map(np.asarray, tree.parts))
        return whole if whole.ndim else complex(whole)
    if isinstance(tree, Instance):
        return of_fields(tree.cls, _with_plain_lists(tree.fields))
    if not isinstance(tree, tuple | LocalList):
        return tree
    make = list if isinstance(tree, LocalList) else getattr(tree, "_make", tuple)
    return make(map(_with_plain_lists, tree))


class _Call(Staged):
    """The body of that kernel. Evaluating it notes the `result`'s form and `count` of floats."""

    def __init__(
        self,
        name: str,
        function: Staged,
        args: Sequence[object],
        named: Mapping[str, object],
        places: Collection[int],
    ) -> None:
        self.name, self.function, self.named = name, function, named
        self.arrays: list[Array] = []
        self.count, self.result = 0, None
        self.args = [*args]
        self.places = {place % len(args) for place in places if -len(args) <= place < len(args)}
        for place in self.places:
            self.args[place] = map_whole(partial(self._given, f"argument {place}"), args[place])

    def _given(self, what: str, value: object) -> object:
        if structured.is_complex(value):
            return Pair(*(self._given(what, x) for x in structured.complex_parts(what, value)))
        if names := field_names(type(value)):
            fields = (map_whole(partial(self._given, what), getattr(value, n)) for n in names)
            return Instance(type(value), dict(zip(names, fields, strict=True)))
        if isinstance(value, bool | str) or callable(value):
            return value  # the function refuses it, as it does in a kernel
        array = elements.as_array(self.name, _GIVEN._replace(name=what), value)
        if array.dtype == bool:
            return array
        self.arrays.append(elements.converted(self.name, _GIVEN, array, _precision(array)))
        return _Place(sum(earlier.size for earlier in self.arrays[:-1]), array.shape)

    def evaluate(self, frame: Frame, args: Sequence[object], named: Mapping[str, object]) -> None:
        scalars, frame.is_library, self.count = frame.scalars, True, 0
        given, found = (as_array(scalars, table) for table in args)

        def read(place: object) -> object:
            if not isinstance(place, _Place):
                return place
            view = place.view(given)
            if not place.shape:
                return view.load()
            copy = sweeps.copied(scalars, view) if view.is_large else view.snapshot()
            return identified(scalars, fresh(scalars, copy), place)

        def write(value: Any) -> _Place:
            place = _Place(self.count, tensors.shape_of(value) if is_array(value) else ())
            sweeps.assign(scalars, place.view(found), value, lambda x: scalars.cast(x, FLOAT))
            self.count = place.end
            return place

        own = [map_whole(read, arg) if i in self.places else arg for i, arg in enumerate(self.args)]
        self.result = map_whole(
            write, unboxed(scalars, self.function.evaluate(frame, own, self.named))
        )


def _precision(array: Array) -> Type:
    return Type.F32 if array.dtype == np.float32 else Type.F64
