"""Systematic resampling: the other nodes sum the weights, and each sample searches those sums."""

import functools
import weakref
from collections.abc import Sequence

import numpy as np

import hawk
from eagle.graph.leaf import Context, Leaf
from eagle.graph.node import Node
from eagle.nodes import base, slopes
from eagle.nodes.sums import reduce, require_apart, scan
from eagle.nodes.transfers import copy
from eagle.plans.cells import COUNTS
from hawk.arrays import TYPES, Argument, require_aligned, seed_of, transfers
from hawk.backend import Arguments
from hawk.backend.commands import Command, Launch
from hawk.errors import BadData, BadValue
from hawk.ir import Array, Role, Slot, Type
from hawk.running import Declaration, Deployment, check_param, draws

_WEIGH = """
def weigh(top: Table[Scalar], weight: Mutable[Scalar]):
    weight = exp(weight - top[0])
"""
_SHIFT = """
def shift(seed: Param[Index], u: Mutable[Scalar]):
    u = rng(seed).random()
"""
_SEARCH = """
def resample(sums: Table[Scalar], u: Table[Scalar], count: Table[Index], out: Mutable[{}]):
    low, high = 0, min(count[0], len(sums)) - 1
    total = sums[high]
    if not total >= 1:
        raise ValueError("the log weights hold NaN or inf, or are all -inf; keep one finite")
    # Rounding must not carry the last place past every sum.
    place = min((sample_index() + u[0]) / (high + 1) * total, nextafter(total, 0))
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if sums[middle] > place else (middle + 1, high)
    out = low
"""
#: Positions count up from 0 for the kernels of a graph, and down from here for these nodes.
_LAST_POSITION = 2**32 - 1
_positions = weakref.WeakKeyDictionary[Context, dict[Leaf, int]]()


def resample(log_weights: object, ancestors: object, seed: object) -> Node:
    """Makes a node that resamples a particle filter systematically.

    One uniform draw, which is new at each launch, shifts `n` even places along the summed weights.
    So a particle with the share `w` is chosen `n * w` times, rounded up or down.

    Args:
        log_weights: An `(n,)` array of floats, with any common offset. -inf is a weight of 0.
        ancestors: An `(n,)` array of integers, which gets the chosen indices in increasing order.
        seed: An integer of 64 bits, a NumPy generator or a seed sequence.

    Returns:
        The node.

    Examples:
        >>> ancestors = np.zeros(4, np.int64)
        >>> _ = resample(np.array([0, -np.inf, 0, -np.inf]), ancestors, seed=1).launch()
        >>> ancestors
        array([0, 0, 2, 2])
    """
    who = "eagle.nodes.resample"
    source = base.plane(who, "log_weights", log_weights)
    target = base.output(who, "ancestors", ancestors)
    if source.ndim != 1 or source.shape != target.shape:
        raise BadValue(
            f"{who}: 'log_weights' has the shape {source.shape} and 'ancestors' {target.shape}; "
            "give each one item for each particle"
        )
    if source.dtype.kind != "f":
        raise BadData(f"{who}: 'log_weights' is {source.dtype}; pass floats, as np.log gives")
    if target.dtype not in COUNTS or len(source) > np.iinfo(target.dtype).max:
        raise BadData(f"{who}: 'ancestors' is {target.dtype}, which cannot hold indices; use int64")
    given = {"log_weights": log_weights, "ancestors": ancestors}
    require_aligned(who, [Argument(name, value, True) for name, value in given.items()])
    require_apart(who, {"log_weights": source, "ancestors": target})
    word = check_param(who, Slot("seed", Role.PARAM, Type.I64), seed_of(seed), Type.F64)
    return Node(_Resample(source, target, word))


@functools.cache
def _deployment(text: str) -> Deployment:
    return Deployment(hawk.kernel(text))


class _Resample(base.ReadyMade):
    def __init__(self, source: Array, target: Array, seed: Array) -> None:
        super().__init__("resample", {"log_weights": source}, {"out": target}, slopes.Slopes())
        self._source, self._target, self._seed = source, target, seed
        self._launches = np.zeros(1, np.int64)
        self.is_barrier = True  # it may fault

    def reset(self) -> None:
        self._launches[0] = 0

    def commands(self, name: str, context: Context) -> Sequence[Command]:
        n, device, limit = len(self._source), context.device, self.limit
        sums, top, u = (
            transfers.empty(device, (size,), np.dtype(float)) for size in (n or 1, 1, 1)
        )
        count = transfers.placed(device, np.array([n], np.int64))
        others = _positions.setdefault(context, {})
        position = np.array(others.setdefault(self, _LAST_POSITION - len(others)))

        def of_node(node: Node, limit: Array | None) -> Sequence[Command]:
            leaf = (node if limit is None else node.limit(limit))._tree
            assert isinstance(leaf, Leaf)
            return leaf.commands(name, context)

        def of_kernel(text: str, samples: int, arrays: base.Arrays) -> Launch:
            own = _deployment(text)
            compiled = own.compile(own.program, context.backend, Type.F64)
            arguments = Arguments(arrays, samples, 0, context.control, device)
            context.origins[id(arguments)] = name, compiled
            return Launch(compiled.executable, arguments, np.zeros(1, np.int64), limit)

        drawn = of_kernel(_SHIFT, 1, {"seed": self._seed, "u": u, draws.POSITION.name: position})
        search = _SEARCH.format(Declaration(Role.INPUT, TYPES[self._target.dtype]))
        commands = [
            *(() if limit is None else of_node(copy(limit, count), None)),
            *of_node(copy(self._source, sums[:n]), limit),
            *of_node(reduce(sums, top, "max"), count),
            of_kernel(_WEIGH, n, {"top": top, "weight": sums[:n]}),
            *of_node(scan(sums, sums), count),
            drawn._replace(launches=self._launches, limit=None),
            of_kernel(search, n, {"sums": sums, "u": u, "count": count, "out": self._target}),
        ]
        return [one._replace(after=(i - 1,) if i else ()) for i, one in enumerate(commands)]
