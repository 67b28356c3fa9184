"""Reads the arrays of any library, and makes, copies and compares arrays on any device."""

from hawk.arrays import structured, transfers
from hawk.arrays.elements import as_array, shape_of
from hawk.arrays.labels import Argument, Labelled, labels_of, require_aligned, require_same_labels
from hawk.arrays.loans import Loans
from hawk.arrays.memory import overlap, overlaps_itself, same_view
from hawk.arrays.reading import in_place, is_literal, is_on_device, require_bare
from hawk.arrays.seeds import seed_of
from hawk.arrays.transfers import TYPES
from hawk.backend.device import address, device_of, layout_of, on_host

__all__ = [
    "TYPES",
    "Argument",
    "Labelled",
    "Loans",
    "address",
    "as_array",
    "device_of",
    "in_place",
    "is_literal",
    "is_on_device",
    "labels_of",
    "layout_of",
    "on_host",
    "overlap",
    "overlaps_itself",
    "require_aligned",
    "require_bare",
    "require_same_labels",
    "same_view",
    "seed_of",
    "shape_of",
    "structured",
    "transfers",
]
