"""Keeps `torch.compile` out of our code, so that to it a run is one clean break of its graph.

No plugin can do this: the tracer is at work from an entry's first line, before any has loaded.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")
_TRACER = "torch._dynamo"


def untraced(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Makes an entry that runs as plain Python, with all that it calls."""
    shielded: Any = None

    @functools.wraps(function)
    def entry(*args: _P.args, **named: _P.kwargs) -> _T:
        nonlocal shielded
        if _TRACER not in sys.modules:
            return function(*args, **named)
        shielded = shielded or sys.modules["torch"].compiler.disable(function)
        result: _T = shielded(*args, **named)
        return result

    return entry
