"""Finds eagle's plugins at first need, and among them the renderer or the wrapper for a task."""

import functools
import sys
import warnings
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from eagle.wrapping import Call, Wrapper
from hawk.arrays import require_same_labels
from hawk.errors import BackendError, BadType, suggestion
from hawk.system import Plugin, conflict, load_plugins

if TYPE_CHECKING:
    from eagle.drawing import Renderer

_PLAIN = frozenset({np.ndarray, np.float64, float, int, bool, list, tuple})


@functools.cache
def plugins() -> list[Plugin]:
    from eagle.drawing import Renderer

    hooks = {
        "eagle_renderers": (Renderer, "an eagle.drawing.Renderer"),
        "eagle_wrappers": (Wrapper, "an eagle.wrapping.Wrapper"),
    }
    return load_plugins("eagle", hooks)


def renderers() -> list[tuple["Renderer", Plugin]]:
    return [(one, plugin) for plugin in plugins() for one in plugin.offered("eagle_renderers")]


def wrappers() -> list[tuple[Wrapper, Plugin]]:
    return [(one, plugin) for plugin in plugins() for one in plugin.offered("eagle_wrappers")]


def why_not(name: str) -> str | None:
    """Tells why the renderer of that name cannot draw, and the remedy; None if it can."""
    found = [(renderer, plugin) for renderer, plugin in renderers() if renderer.name == name]
    if len(found) > 1:
        return conflict(f"renderers are named {name!r}", [plugin for _, plugin in found])
    if found:
        renderer, plugin = found[0]
        return plugin.problem or renderer.unavailable()
    hint = suggestion(str(name), (renderer.name for renderer, _ in renderers()))
    broken = "".join(f". Also, {plugin.problem}" for plugin in plugins() if plugin.problem)
    return f"it is not installed{hint or '; install eagle-viz, or the plugin that has it'}{broken}"


def render(name: str, subject: object) -> Any:
    """Gives what the renderer of that name draws of a diagram, an ensemble or a scatter."""
    if problem := why_not(name):
        raise BackendError(f"the renderer {name!r} is unavailable: {problem}")
    return next(renderer for renderer, _ in renderers() if renderer.name == name).draw(subject)


def are_plain(values: Iterable[object]) -> bool:
    """Whether no wrapper could own any of them, so that no plugin need be asked."""
    return _PLAIN.issuperset(map(type, values))


def wrapper_for(call: Call) -> Wrapper | None:
    """Finds the wrapper that owns some of a call's arrays, if any does."""
    if are_plain(call.arguments.values()) or not (owners := _owners(call)):
        return None
    (wrapper, first), *others = owners.items()
    if others:
        other, second = others[0]
        raise BadType(
            f"{call.name}: {first!r} is an array of {wrapper.module} and {second!r} of "
            f"{other.module}; use one of these libraries in a call. NumPy mixes with any"
        )
    if problem := wrapper.unavailable():
        raise BackendError(f"{call.name}: cannot use {wrapper.module}: {problem}")
    with (wrapper.paused_tape or nullcontext)():
        require_same_labels(call.name, call.labels())  # now: a wrapper may keep the numbers alone
    return wrapper


def taping_wrapper(values: Collection[object]) -> Wrapper | None:
    """Finds the wrapper of some of the values, if its library may record launches on a tape."""
    for wrapper, plugin in () if are_plain(values) else wrappers():
        has_tape = wrapper.paused_tape and wrapper.module in sys.modules and not plugin.problem
        if has_tape and any(_owns(wrapper, plugin, value) for value in values):
            return wrapper
    return None


def _owners(call: Call) -> dict[Wrapper, str]:
    """Gives each wrapper that owns an argument, with the name of the first that it owns."""
    found: dict[Wrapper, str] = {}
    imported = [(one, plugin) for one, plugin in wrappers() if one.module in sys.modules]
    for name, value in call.arguments.items():
        owners = [(one, plugin) for one, plugin in imported if _owns(one, plugin, value)]
        if len(owners) > 1:
            rivals = [plugin for _, plugin in owners]
            raise BackendError(f"{call.name}: {conflict(f'wrappers own {name!r}', rivals)}")
        if owners:
            wrapper, plugin = owners[0]
            if plugin.problem:
                raise BackendError(f"{call.name}: {name!r} needs a plugin, but {plugin.problem}")
            found.setdefault(wrapper, name)
    return found


def _owns(wrapper: Wrapper, plugin: Plugin, value: object) -> bool:
    try:
        return wrapper.owns(value)
    except Exception as error:  # a broken plugin must not stop the others
        warnings.warn(
            f"eagle: the plugin {plugin.name!r} ({plugin}) failed on a {type(value).__name__} "
            f"with {type(error).__name__}: {error}; reinstall or remove it",
            RuntimeWarning,
            stacklevel=2,
        )
        return False
