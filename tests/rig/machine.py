"""A fresh pretended machine for hawk's CUDA backend, for the length of a `with`."""

import contextlib

from hawk_cuda.runtime import gpu
from rig.library import install


@contextlib.contextmanager
def machine(**settings):
    """Gives the driver's model, which must have seen no rule broken by the end."""
    model = install(**settings)
    # A Ctrl-C just after a push leaves that context current, and it was an earlier machine's.
    model.thread.contexts.clear()
    gpu._opened.clear()
    try:
        yield model
    finally:
        # As after a fork, what is released from now on is left alone: no later model knows it.
        for opened in gpu._opened.values():
            opened.resources._process = None
        gpu._opened.clear()
        # The stand-in library stays loaded, so other tests must find a machine with no GPU.
        install(devices=0)
    model.check()
