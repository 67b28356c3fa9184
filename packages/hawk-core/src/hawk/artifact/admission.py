"""What a kernel in an artifact must be, beyond well formed: one that the front end could make.

The passes add slots and operations of their own, and count on a kernel to have none of those.
"""

from collections.abc import Collection

from hawk.definition import RETURN
from hawk.errors import IRError, NotDifferentiable
from hawk.groups import SAVED, members, root_of, whole_of
from hawk.ir import Program, Role, Type, ops_named, parse

_DECLARABLE = Type.BOOL, Type.I32, Type.U32, Type.I64, Type.FLOAT
#: How many tuples and dicts may lie around a result.
_DEEPEST_RESULT = 100


def admitted(text: str, groups: Collection[str]) -> Program:
    """Parses the IR of a kernel with these groups. Raises `IRError` if it describes none."""
    program = parse(text)

    def require(condition: object, problem: str) -> None:
        if not condition:
            raise IRError(f"program {program.name!r} is no kernel: {problem}")

    names = [slot.name for slot in program.slots if slot.role is not Role.RESULT] if groups else []
    for name, role, type, shape, _ in program.slots:
        if role is Role.RESULT:
            require(type not in (Type.F32, Type.F64), f"{name!r} has a fixed precision")
        else:
            is_free = _is_parameter(name, groups) and not members(name, names)
            require(is_free, f"no parameter can be named {name!r}")
            require(type in _DECLARABLE, f"no declaration gives {name!r} the type {type}")
            fits = not shape or (type is Type.FLOAT and len(shape) <= 2)
            # A derivative takes the cotangent of a result in whatever shape that has.
            fits |= type is Type.FLOAT and role in (Role.INPUT, Role.MUTABLE)
            require(fits, f"no declaration gives {name!r} the shape {shape}")
    results = [slot.name for slot in program.slots_of(Role.RESULT)]
    require(_are_one_value(results), "the names of its results are not those of a returned value")
    require(not any(ops_named(program.body, "report")), "it has a report, where a check belongs")
    is_lowered = any(ops_named(program.body, "level", "load_at", "seam", "tangent_error"))
    require(not is_lowered, "it has a mark that no kernel keeps")
    if any(ops_named(program.body, "missing")):
        from hawk.autodiff.refusals import refuse_missing

        try:
            refuse_missing(program)
        except NotDifferentiable:
            require(False, "a run of it would need a missing value")
    return program


def _is_parameter(name: str, groups: Collection[str]) -> bool:
    first, *fields = whole_of(name).split(".")
    if first != name and (root_of(name, groups) == name or (fields and first == SAVED)):
        return False
    is_path = first.isidentifier() and all(key.isidentifier() or key.isdigit() for key in fields)
    return is_path and first != RETURN


def _are_one_value(names: list[str]) -> bool:
    """Whether they are the leaves of a tree of tuples and dicts, whose root is `RETURN`."""
    paths = [tuple(name.replace(":", ".").split(".")) for name in names]
    if any(path[0] != RETURN or len(path) > _DEEPEST_RESULT for path in paths):
        return False
    keys: dict[tuple[str, ...], dict[str, None]] = {}
    for path in paths:
        for depth in range(1, len(path)):
            keys.setdefault(path[:depth], {})[path[depth]] = None
    return keys.keys().isdisjoint(paths) and all(
        [*own] == [*map(str, range(len(own)))] or all(map(str.isidentifier, own))
        for own in keys.values()
    )
