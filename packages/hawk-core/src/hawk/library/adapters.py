"""Gives `hawk.kernel` a declared function for one that was written for Numba, or by SymPy."""

import inspect
from types import FunctionType
from typing import Any

from hawk.declarations import Bool, Complex, Declaration, Index, Int32, Scalar, UInt32
from hawk.errors import BadType
from hawk.frontend.source.definitions import register
from hawk.library.foreign import is_of_numba

_OF_TYPES: dict[str, Any] = {"float64": Scalar, "float32": Scalar, "bool": Bool}
_OF_TYPES |= {"int64": Index, "int32": Int32, "uint32": UInt32}
_OF_TYPES |= {"complex128": Complex, "complex64": Complex}
_OF_HINTS: dict[object, Any] = {float: Scalar, int: Index, bool: Bool, complex: Complex}
_OF_HINTS |= {
    "complex": Complex,
    "float": Scalar,
    "int": Index,
    "bool": Bool,
    inspect.Parameter.empty: Scalar,
}


def python_of(given: Any) -> Any:
    """The function that Numba was given, if its decorator adds nothing to that. Else `given`."""
    if not is_of_numba(given):
        return given
    from hawk.library.jitted import Jitted

    jitted = Jitted.of(given)
    is_plain = jitted and not (jitted.signatures or jitted.variables)
    return jitted.function if jitted and is_plain else given


def as_kernel_function(given: Any) -> Any:
    """Wraps a function of Numba's or SymPy's that has no declarations. Else it gives `given`.

    Each parameter is a `Scalar`, unless Numba's signature or a hint names another type of number.
    """
    function: Any
    types: list[Any] = []
    if is_of_numba(given):
        from hawk.library.jitted import Jitted

        if not (jitted := Jitted.of(given)):
            return given
        function, types = jitted.function, [form.args for form in jitted.signatures]
    elif isinstance(given, FunctionType):
        function = given
    else:
        return given
    parameters = inspect.signature(function).parameters.values()
    if not all(any(p.annotation == hint for hint in _OF_HINTS) for p in parameters):
        return given
    declared = {p.name: _OF_HINTS[p.annotation] for p in parameters}
    if types:
        for name, *options in zip(declared, *types, strict=True):
            if not all(type.name in _OF_TYPES for type in options):
                raise BadType(
                    f"hawk.kernel: {function.__name__!r} has {name!r} as {options[0]} in Numba; "
                    "write a def with declarations that calls it"
                )
            first, *others = (_OF_TYPES[type.name] for type in options)
            declared[name] = first if all(other is first for other in others) else Scalar
    return _calling(given, function, declared)


def _calling(given: object, like: FunctionType, declared: dict[str, Declaration]) -> FunctionType:
    """Makes a function with the parameters of `like`, and these declarations, to call `given`."""
    signature = inspect.signature(like)
    bare = [p.replace(annotation=p.empty, default=p.empty) for p in signature.parameters.values()]
    passed = (f"{p.name}={p.name}" if p.kind is p.KEYWORD_ONLY else str(p) for p in bare)
    name = like.__name__ if like.__name__.isidentifier() else "function"
    inner = name + "_" * max(map(len, ["_", *declared])) if name in declared else name
    text = f"def {name}{inspect.Signature(bare)}: return {inner}({', '.join(passed)})"
    made: dict[str, FunctionType] = {}
    exec(compile(text, register(text), "exec"), {inner: given, "__name__": "__main__"}, made)
    function = made[name]
    function.__annotations__, function.__doc__ = declared, like.__doc__
    function.__defaults__, function.__kwdefaults__ = like.__defaults__, like.__kwdefaults__
    return function
