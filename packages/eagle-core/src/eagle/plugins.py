"""The plugins of the entry-point group `eagle`, found at first need."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hawk.system.plugins import Plugin


@functools.cache
def plugins() -> list["Plugin"]:
    import pluggy

    from eagle.drawing import Renderer
    from eagle.wrapping import Wrapper
    from hawk.system.plugins import load_plugins

    class Hooks:
        @pluggy.HookspecMarker("eagle")
        def eagle_renderers(self) -> Iterable[Renderer]:
            """The renderers that a plugin offers."""
            return ()

        @pluggy.HookspecMarker("eagle")
        def eagle_wrappers(self) -> Iterable[Wrapper]:
            """The array libraries in which a plugin answers a call."""
            return ()

    def validate(hook: str, item: object) -> None:
        kind = Renderer if hook == "eagle_renderers" else Wrapper
        if not isinstance(item, kind):
            raise TypeError(f"{item!r} is not an {kind.__module__}.{kind.__name__}")

    return load_plugins("eagle", Hooks, validate)


def offered(hook: str) -> list[tuple[Any, "Plugin"]]:
    return [(item, plugin) for plugin in plugins() for item in plugin.answers.get(hook, ())]
