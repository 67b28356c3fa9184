"""Replay: builds CUDA graphs of commands, and launches them."""
