"""Moves the size from which vectors and arrays lie in memory, which must change no result."""

import contextlib
import importlib
import pkgutil
import sys
from unittest import mock

import hawk


@contextlib.contextmanager
def in_memory_from(items):
    """Has what is translated meanwhile keep so many items in memory, and loop over them."""
    for module in pkgutil.walk_packages(hawk.__path__, "hawk."):
        if module.name.split(".")[1] in ("autodiff", "frontend", "library", "passes"):
            importlib.import_module(module.name)
    limits = {"SMALL": items - 1, "FEW": items - 1, "_MOST_SPREAD": items - 1}
    limits |= {"_MOST_WRITTEN": items**3, "_MOST_UNROLLED": items**3}
    with contextlib.ExitStack() as stack:
        for name, module in [*sys.modules.items()]:
            for limit in limits.keys() & vars(module).keys() if name.startswith("hawk.") else ():
                stack.enter_context(mock.patch.object(module, limit, limits[limit]))
        yield
