"""Finds, once for a group of lanes, whether their items of a series lie side by side."""

from typing import NamedTuple

from hawk.codegen.layout import Layout
from hawk.ir import Type
from hawk_host.codegen.vectors import Parts, Vectors


class Group(NamedTuple):
    """The samples of the first lane and of the last, and whether they are a run.

    In a run, each lane has the sample after its neighbour's, up to `last`, which the rest repeat.
    """

    first: str
    last: str
    is_run: str = "true"

    @classmethod
    def of(cls, vectors: Vectors, index: Parts) -> "Group":
        """Tests the samples of lanes that may hold any."""
        out, type = vectors.out, vectors.type(Type.I64)
        first = out.let(f"extractelement {type} {index[0]}, i32 0")
        last = out.let(f"extractelement {type} {index[-1]}, i32 {vectors.shape.width - 1}")
        counted, end = vectors.count_from(first), vectors.splat(last)
        run = vectors.select(vectors.op("le", Type.I64, counted, end), counted, end)
        return cls(first, last, vectors.all(vectors.op("eq", Type.I64, index, run)))


class Columns(NamedTuple):
    """Where the samples of a group lie in one series."""

    #: The address of the first lane's first item, and the bytes from there to the last lane's.
    start: str
    span: str
    #: Whether they are a run whose items are neighbours, and whether that fills all the lanes.
    is_adjacent: str
    is_whole: str
    #: Whether all samples have one column.
    is_shared: str

    @classmethod
    def of(cls, vectors: Vectors, group: Group, layout: Layout, type: Type) -> "Columns":
        out, stride = vectors.out, layout.strides[-1]
        later = out.op("sub", group.last, group.first)
        is_dense = out.op("icmp eq", stride, type.dtype.itemsize)
        is_adjacent = out.op("and", group.is_run, is_dense, "i1")
        is_full = out.op("icmp eq", later, vectors.shape.lanes - 1)
        return cls(
            out.op("add", layout.address, out.op("mul", group.first, stride)),
            out.op("mul", later, stride),
            is_adjacent,
            out.op("and", is_adjacent, is_full, "i1"),
            out.op("icmp eq", stride, 0),
        )
