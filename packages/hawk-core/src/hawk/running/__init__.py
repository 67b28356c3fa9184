"""From a kernel and a caller's arguments to a finished launch."""
