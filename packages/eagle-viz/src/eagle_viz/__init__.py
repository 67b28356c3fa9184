"""The plugin that draws eagle's graphs and results. This file lists its renderers."""

import importlib
from collections.abc import Callable

import pluggy

from eagle.drawing import Renderer


@pluggy.HookimplMarker("eagle")
def eagle_renderers() -> list[Renderer]:
    """Offers eagle a renderer for each module of `eagle_viz.renderers`."""
    return [
        _renderer("text"),
        _renderer("mermaid"),
        _renderer("dot"),
        _renderer("notebook"),
        _renderer("plot", _matplotlib_problem),
        _renderer("scatter", _matplotlib_problem),
        _renderer("ensemble", _matplotlib_problem),
    ]


def _renderer(name: str, unavailable: Callable[[], str | None] = lambda: None) -> Renderer:
    """Makes the renderer of the module with that name, which is imported when it first draws."""
    module = f"eagle_viz.renderers.{name}"
    return Renderer(name, lambda data: importlib.import_module(module).draw(data), unavailable)


def _matplotlib_problem() -> str | None:
    """Tells why no figure can be drawn here, and the remedy; None if one can."""
    try:
        import matplotlib.figure  # noqa: F401
    except ImportError as error:
        return (
            f"matplotlib does not load ({error}); it comes with the 'plot' extra: "
            'run pip install ".[plot]" in the folder that eagle was installed from'
        )
    return None
