"""Lists what is public, a line for each name, as `public_names.txt` does. Run it to print that."""

import argparse
import ast
import dataclasses
import enum
import importlib
import inspect
import re
import textwrap
from pathlib import Path
from typing import Protocol

import eagle.cli
from eagle.graph.conditionals import Loop
from hawk.library.generator import DRAWS, function_of

ROOT = Path(__file__).parents[2]
DOCUMENTED = sorted(
    name
    for page in ROOT.glob("docs/api/*.md")
    for name in re.findall(r"^::: (.*)", page.read_text("utf-8"), re.M)
)
MODULES = [*DOCUMENTED, "hawk.math"]
#: A generator's methods are functions, in modules that load at their first use.
Generator = type("Generator", (), {"__module__": "hawk", **{n: function_of(n) for n in DRAWS}})
#: The classes with no public name, by the function that gives one.
RESULTS = {"hawk.math.rng": Generator, "eagle.repeat_while": Loop}
#: Users are handed these, so their constructors are free to change.
MADE_BY_US = "Bound|DeviceArray|Kernel|Node|Plan|Record|SimResult|Solution|Subject"


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] in ("hawk", "eagle")


def parameters(function, skip=0):
    """Without the annotations, which may change, and with only the defaults that read as values."""
    signature = inspect.signature(function)
    kept = [
        each.replace(annotation=each.empty, default=shown(each.default))
        for each in [*signature.parameters.values()][skip:]
        if not each.name.startswith("_")
    ]
    return str(inspect.Signature(kept)).replace("Ellipsis", "...")


def shown(default):
    is_plain = default is None or isinstance(default, bool | int | float | str | tuple)
    return default if is_plain or default is inspect.Parameter.empty else ...


def assigned(cls):
    """The attributes that its methods set."""
    if "__init__" not in vars(cls) or dataclasses.is_dataclass(cls):
        return set()
    tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    stores = (n for n in ast.walk(tree) if isinstance(getattr(n, "ctx", None), ast.Store))
    return {n.attr for n in stores if ast.unparse(n).startswith("self.") and hasattr(n, "attr")}


def members(cls):
    if issubclass(cls, enum.Enum):
        yield from cls.__members__
    bases = [base for base in cls.__mro__ if is_ours(base)]
    names = {n for b in bases for n in (*vars(b), *inspect.get_annotations(b), *assigned(b))}
    for name in sorted(names - set(getattr(cls, "__members__", ()))):
        value = inspect.getattr_static(cls, name, None)
        if name.startswith("_"):
            continue
        if isinstance(value, staticmethod | classmethod):
            yield name + parameters(getattr(cls, name))
        else:
            yield name + (parameters(value, skip=1) if inspect.isfunction(value) else "")


def is_made_by_users(cls):
    maker = next(base for base in cls.__mro__ if {"__init__", "__new__"} & {*vars(base)})
    is_made = is_ours(maker) and not issubclass(cls, enum.Enum)
    return is_made and Protocol not in cls.__bases__ and not re.fullmatch(MADE_BY_US, cls.__name__)


def items_of(name):
    module = importlib.import_module(name)
    return [(f"{name}.{item}", getattr(module, item)) for item in sorted(module.__all__)]


def described(name, value):
    if inspect.isclass(value):
        yield name + (parameters(value) if is_made_by_users(value) else "")
        yield from (f"{name}.{member}" for member in members(value))
    elif inspect.isfunction(value):
        yield name + parameters(value)
    else:
        yield name


def commands(parser):
    actions = [action for action in parser._actions if action.dest != "help"]
    nested = [action for action in actions if isinstance(action, argparse._SubParsersAction)]
    words = [
        "/".join(a.option_strings or a.choices or [a.dest]) for a in actions if a not in nested
    ]
    yield " ".join(["$", parser.prog, *words])
    for action in nested:
        for inner in action.choices.values():
            yield from commands(inner)


def lines():
    for module in MODULES:
        for name, value in items_of(module):
            yield from described(name, value)
    for name, cls in RESULTS.items():
        yield from (f"{name}().{method}" for method in members(cls) if "(" in method)
    yield from commands(eagle.cli._parser())


if __name__ == "__main__":
    print(*lines(), sep="\n")
