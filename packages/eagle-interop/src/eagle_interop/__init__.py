"""The libraries in which a call can answer. Each one's module loads when its arrays appear."""

import importlib
import importlib.util
import sys
from functools import partial
from typing import Any

import pluggy

from eagle.wrapping import Call, Wrapper
from eagle_interop.libraries import paused_tape

# By the extra: the module that users import, and the class of its arrays there.
_ARRAYS = {
    "dask": ("dask.array", "Array"),
    "jax": ("jax", "Array"),
    "torch": ("torch", "Tensor"),
    "warp": ("warp", "array"),
}


def _owns(extra: str, value: object) -> bool:
    """Tells whether a value is one of a library's arrays, without importing the library."""
    module, kind = _ARRAYS[extra]
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def _wrap(extra: str, call: Call) -> Any:
    return importlib.import_module(f"eagle_interop.with_{extra}").wrap(call)


def _problem(extra: str) -> str | None:
    """Says what to install, if the library is missing."""
    if sys.modules.get(extra) or (extra not in sys.modules and importlib.util.find_spec(extra)):
        return None
    return (
        f"{extra} is not installed; it comes with the {extra!r} extra: "
        f'run pip install ".[{extra}]" in the folder that eagle was installed from'
    )


@pluggy.HookimplMarker("eagle")
def eagle_wrappers() -> list[Wrapper]:
    """Offers eagle a wrapper for each library."""
    return [
        Wrapper(
            module,
            partial(_owns, extra),
            partial(_wrap, extra),
            partial(_problem, extra),
            paused_tape if extra == "warp" else None,
        )
        for extra, (module, _) in _ARRAYS.items()
    ]
