"""Other packages use only the names that hawk and eagle declare."""

import ast
import importlib
import re

import pytest
from release.public_names import MODULES, ROOT

import hawk.errors

#: What our own packages may use beside the public modules.
INTERNAL = [
    f"hawk.{name}"
    for name in ("arrays", "autodiff", "codegen", "generating", "groups", "running", "system")
]
OURS = sorted(ROOT.glob("packages/*/src/*/__init__.py"))


def uses(source, core):
    """The dotted names that a source takes from a core, by an import or as an attribute."""
    nodes = [*ast.walk(ast.parse(source))]
    bound, found = {core: core}, set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            bound |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
            found |= {f"{node.module}.{a.name}" for a in node.names}
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            found.add(ast.unparse(node.args[0]).strip("f'"))
        elif isinstance(node, ast.Import):
            found |= {a.name for a in node.names}
            bound |= {a.asname: a.name for a in node.names if a.asname}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            if first in bound and re.fullmatch(r"[\w.]+", rest) and "__" not in rest:
                found.add(f"{bound[first]}.{rest}")
    return {name for name in found if name.startswith(f"{core}.")}


def declared(modules):
    """The values in their `__all__` by dotted name, and so on for the modules among those."""
    found, pending = {}, [(name, importlib.import_module(name)) for name in modules]
    for name, module in pending:
        own = {f"{name}.{item}": getattr(module, item) for item in module.__all__}
        found |= own
        pending += [(key, value) for key, value in own.items() if hasattr(value, "__all__")]
    return found


def undeclared(used, modules, more=()):
    names = declared(modules) | dict.fromkeys(more)
    inside = tuple(f"{name}." for name, value in names.items() if not hasattr(value, "__all__"))
    return sorted(n for n in used - {*names, *modules} if not n.startswith(inside) or "._" in n)


def used_by(paths, core):
    return {name for path in paths for name in uses(path.read_text("utf-8"), core)}


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("from hawk.ir import Type; Type.F64; import hawk.math as m; m.sin", []),
        ("from hawk.ir.types import Type", ["hawk.ir.types.Type"]),
        ("from hawk.ir import builder", ["hawk.ir.builder"]),
        ("from hawk.running import draws; draws.POSITION; draws.Op", ["hawk.running.draws.Op"]),
        ("importlib.import_module('hawk.passes')", ["hawk.passes"]),
        ("import hawk.passes.hoist", ["hawk.passes.hoist"]),
        ("import hawk; hawk.diff.vjp; hawk.kernels", ["hawk.kernels"]),
        ("def f():\n from hawk import math as m\n m._written", ["hawk.math._written"]),
    ],
)
def test_the_search_finds_each_way_to_a_private_name(source, found):
    assert undeclared(uses(source, "hawk"), MODULES + INTERNAL) == found


@pytest.mark.parametrize("init", OURS, ids=lambda init: init.parent.name)
def test_our_packages_use_only_what_the_cores_declare(init):
    paths = [*init.parent.rglob("*.py")]
    errors = ["hawk.errors", *(f"hawk.errors.{name}" for name in vars(hawk.errors))]
    for core in {"hawk", "eagle"} - {init.parent.name}:
        assert not undeclared(used_by(paths, core), MODULES + INTERNAL, errors)


@pytest.mark.parametrize("core", ["hawk", "eagle"])
def test_the_examples_and_a_third_partys_backend_use_only_public_names(core):
    paths = [*ROOT.glob("examples/*.py"), *ROOT.glob("examples/hawk-c/src/**/*.py")]
    assert any(path.parent.name == "hawk_c" for path in paths)
    assert not undeclared(used_by(paths, core), MODULES)


def test_each_internal_name_has_a_user():
    others = [init.parent for init in OURS if init.parent.name != "hawk"]
    used = used_by([path for package in others for path in package.rglob("*.py")], "hawk")
    assert not declared(INTERNAL).keys() - used
