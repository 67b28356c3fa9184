"""Differentiates IR, in forward and in reverse mode. `hawk.diff` is its public face."""

from hawk.autodiff import adjoints, tangents

__all__ = ["adjoints", "tangents"]
