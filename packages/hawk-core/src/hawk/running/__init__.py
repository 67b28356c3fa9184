"""From a kernel and a caller's arguments to a finished launch."""

from hawk.backend import discovery

__all__ = ["discovery"]
