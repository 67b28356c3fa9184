"""The release of hawk, which artifacts record."""

__version__ = "0.1.0+src"
