"""Mends a child of `fork`, which has none of its parent's other threads."""

import _thread
import importlib
import os
import sys
from collections.abc import Callable


def in_child(mend: Callable[[], object]) -> None:
    """Have each child call it first. Windows has no `fork`."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=mend)


def forget_unfinished_imports() -> None:
    """Most of hawk loads at its first use, on whichever thread that is.

    Python leaves such a module half made in the child, under a lock that nobody will release, and
    so the child's first use would hang.
    """
    locks = getattr(getattr(importlib, "_bootstrap", None), "_module_locks", {})
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) != _thread.get_ident():
            locks.pop(name, None)
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]
