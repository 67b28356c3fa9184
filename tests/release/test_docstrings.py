"""Every public function, class and method documents its parameters, its result and an example.

- A function or a method names each parameter under `Args:`, and nothing else. Exempt are private
  parameters, and `**unknown`, which is there to be refused. It has `Returns:` unless it is
  annotated to give nothing, and it has an example.
- A method of a protocol, or an abstract one, is for a plugin to write and for us to call. It has
  `Args:` and `Returns:`, and leaves the example to its class.
- A class has an example. One that users construct names each parameter under `Args:`, or as a
  record does under `Attributes:`. Any other has `Attributes:`, if it has undocumented ones.

`test_public_api.py` runs the examples, and checks the declarations, which are no functions.
"""

import inspect
import re
import textwrap
from typing import Protocol

import pytest
from release import public_names

_REFUSED = {"unknown"}


def entries(text, heading):
    """The names under a heading of a docstring. One entry may have several, as in `x, y: ...`."""
    section = re.search(rf"^{heading}:\n((?: .*\n?|\n)*)", text, re.M)
    lines = re.findall(r"^    ([\w*, ]+?):", section[1], re.M) if section else []
    return {name.strip("* ") for line in lines if line[0] != " " for name in line.split(",")}


def parameters_of(callable):
    names = {name for name in inspect.signature(callable).parameters if not name.startswith("_")}
    return names - {"self"} - _REFUSED


def gaps_of_function(function, *, needs_example=True):
    text = inspect.getdoc(function) or ""
    parameters, described = parameters_of(function), entries(text, "Args")
    gaps = [f"Args: lacks {name}" for name in sorted(parameters - described)]
    gaps += [f"Args: has no parameter {name}" for name in sorted(described - parameters - _REFUSED)]
    result = inspect.signature(function).return_annotation
    gives = str(result).removeprefix("typing.") not in ("None", "NoReturn")
    if gives and not re.search(r"^(Returns|Yields):\n +\S", text, re.M):
        gaps.append("no Returns:")
    if needs_example and ">>> " not in text:
        gaps.append("no example")
    return gaps if text else ["no docstring"]


def gaps_of_class(cls):
    text = inspect.cleandoc(cls.__doc__ or "")
    gaps = [] if ">>> " in text else ["no example"]
    if public_names.is_made_by_users(cls):
        described = entries(text, "Args") | entries(text, "Attributes")
        return gaps + [f"Args: lacks {name}" for name in sorted(parameters_of(cls) - described)]
    for name in public_names.members(cls):
        is_property = isinstance(value := inspect.getattr_static(cls, name, None), property)
        if "(" not in name and not (is_property and value.__doc__) and "Attributes:" not in text:
            return [*gaps, "no Attributes:"]
    return gaps


def gaps_of_methods(cls):
    for member in public_names.members(cls):
        if "(" in member:
            name = member.partition("(")[0]
            method, owner = getattr(cls, name), next(c for c in cls.__mro__ if name in vars(c))
            is_hook = Protocol in owner.__bases__ or hasattr(method, "__isabstractmethod__")
            for gap in gaps_of_function(method, needs_example=not is_hook):
                yield f"{name}: {gap}"


def gaps_of(value):
    if inspect.isclass(value):
        return [*gaps_of_class(value), *gaps_of_methods(value)]
    return gaps_of_function(value) if inspect.isfunction(value) else []


@pytest.mark.parametrize("module", public_names.MODULES)
def test_each_public_callable_is_documented(module):
    items = public_names.items_of(module)
    assert not [f"{name}: {gap}" for name, value in items for gap in gaps_of(value)]


@pytest.mark.parametrize("cls", public_names.RESULTS.values(), ids=public_names.RESULTS)
def test_the_methods_of_what_a_function_gives_are_documented(cls):
    assert not [*gaps_of_methods(cls)]


WHOLE = """Scale a number.

Args:
    x: The number.
    gain: The factor.

Returns:
    Their product.

>>> scale(2, 3)
6
"""


@pytest.mark.parametrize(
    ("old", "new", "gaps"),
    [
        ("", "", []),
        ("gain:", "factor:", ["Args: lacks gain", "Args: has no parameter factor"]),
        ("Returns:", "Gives:", ["no Returns:"]),
        (">>> ", "", ["no example"]),
        (WHOLE, "", ["no docstring"]),
    ],
)
def test_a_gap_is_noticed(old, new, gaps):
    def scale(x: float, gain: float) -> float:
        return x * gain

    scale.__doc__ = textwrap.indent(WHOLE.replace(old, new), "    ").lstrip()
    assert gaps_of(scale) == gaps
