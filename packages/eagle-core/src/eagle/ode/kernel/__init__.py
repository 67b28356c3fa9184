"""One sample's whole solve, in the kernel language: `loop.py`, and the parts that it drives."""
