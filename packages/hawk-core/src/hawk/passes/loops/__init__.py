"""Passes on the innermost loops over scratch, which keep arrays' items out of memory."""

from hawk.passes.loops.forwarding import forward_stores
from hawk.passes.loops.fusion import fuse_loops
from hawk.passes.loops.thinning import thin_loops

__all__ = ["forward_stores", "fuse_loops", "thin_loops"]
