"""Replay: runs the commands of a graph natively, with few passes over memory."""
