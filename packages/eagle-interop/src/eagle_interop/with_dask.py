"""Answers in lazy Dask arrays. Each chunk of samples is one task, with the bits of one machine."""

import itertools
import operator
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from eagle import SimResult
from eagle.ode import Solution
from eagle.wrapping import Call, Outcome
from eagle_interop.deferring import deferred, eval_shape, samples_of
from eagle_interop.writing import require_pure
from hawk.arrays import as_array, is_literal, require_bare
from hawk.errors import BadValue
from hawk.ir import Role
from hawk.system import within_task

# In `blockwise` each axis has a label. Only this one is cut into chunks.
_SAMPLES = "samples"


def wrap(call: Call) -> Any:
    """Answers a call that has a Dask array. No sample runs until the answer is computed."""
    lazy = {name: x for name, x in call.arguments.items() if isinstance(x, da.Array)}
    _require_shardable(call, lazy)
    call = call.with_known_shapes()
    outputs = eval_shape(call, lazy)
    _require_whole_values(call, lazy)  # only now, for no chunking would mend a wrong shape
    tasks = _tasks(call, lazy)
    arrays = {name: _picked(tasks, name, *output) for name, output in outputs.items()}
    answer = call.answer(Outcome(arrays))
    lazy_kind = {SimResult: _LazyResult, Solution: _LazySolution}.get(type(answer))
    return lazy_kind(**vars(answer)) if lazy_kind else answer


class _LazyResult(SimResult):
    """A result that computes its arrays together. One by one, each would be a whole run."""

    def save(self, path: str | os.PathLike[str]) -> None:
        SimResult.save(dask.compute(self)[0], path)

    def plot(self, *names: str) -> Any:
        return SimResult.plot(dask.compute(self)[0], *names)


class _LazySolution(Solution):
    """A solution that computes its arrays together."""

    def plot(self, *names: str) -> Any:
        return Solution.plot(dask.compute(self)[0], *names)


def _require_shardable(call: Call, lazy: Mapping[str, da.Array]) -> None:
    """Refuses a call that cannot run as independent chunks of samples."""
    require_pure(call, "Dask", call.arguments)
    if call.record:
        raise BadValue(
            f"{call.name}: a lazy call leaves no record; record and reverse within each chunk, "
            "by dask.array.map_blocks"
        )
    for name, slot in call.slots.items():
        if slot.role is Role.MUTABLE_TABLE:
            raise BadValue(
                f"{call.name}: scatters to {name!r}, which chunks on other workers cannot share; "
                "write a plane, and reduce that with Dask"
            )
    for name, array in lazy.items():
        require_bare(f"{call.name}: {name!r}", da.utils.meta_from_array(array))
        if np.isnan(array.shape).any():
            raise BadValue(
                f"{call.name}: {name!r} has chunks of unknown size; call its compute_chunk_sizes()"
            )


def _require_whole_values(call: Call, lazy: Mapping[str, da.Array]) -> None:
    """Refuses chunks that split one sample's vector or matrix."""
    for name, array in lazy.items():
        split = {axis: -1 for axis, count in enumerate(array.numblocks[:-1]) if count > 1}
        if split and call.has_samples(name):
            raise BadValue(
                f"{call.name}: {name!r} has chunks that split one sample's value; chunk it along "
                f"the samples alone, as in {name}.rechunk({split})"
            )


@dataclass(frozen=True)
class _Work:
    """What all tasks share. A worker gets one copy, which it compiles for its own processor."""

    #: It lacks the arguments that come in blocks, whose `names` are these.
    call: Call
    names: Sequence[str]
    #: Those that were lists, and must be so again: a list has no say in the precision.
    lists: Collection[str]
    #: Where each chunk starts, and where the last one ends.
    cuts: Sequence[int]

    def run(self, number: Sequence[int], *blocks: Any) -> Mapping[str, Any]:
        """Runs the chunk `number[0]` on its blocks of the arguments."""
        start, stop = self.cuts[number[0]], self.cuts[number[0] + 1]
        first = int(self.call.options.get("first_sample", 0)) + start
        options = {**self.call.options, "samples": stop - start, "first_sample": first}
        arguments = dict(self.call.arguments)
        for name, block in zip(self.names, blocks, strict=True):
            arguments[name] = block.tolist() if name in self.lists else block
        # A worker runs as many tasks as it has cores, so each takes one.
        token = within_task.set(1)
        try:
            return self.call.replace(arguments=arguments, options=options).run().outputs
        finally:
            within_task.reset(token)


def _tasks(call: Call, lazy: Mapping[str, da.Array]) -> da.Array:
    """Makes the tasks, as a Dask array whose every block is the dict of one chunk's outputs."""
    cuts = _cuts(call, lazy)
    chunks = tuple(stop - start for start, stop in itertools.pairwise(cuts))
    names = [name for name in call.arguments if name in lazy or call.has_samples(name)]
    lists = {name for name in names if is_literal(call.arguments[name])}
    work = dask.delayed(_Work(deferred(call, names), names, lists, cuts), traverse=False)
    operands = [
        (work, None),
        (da.arange(len(chunks), chunks=1), (_SAMPLES,)),
        *(_operand(call, name, chunks) for name in names),
    ]
    return da.blockwise(
        _Work.run,
        (_SAMPLES,),
        *itertools.chain(*operands),
        adjust_chunks={_SAMPLES: chunks},
        align_arrays=False,
        concatenate=True,
        meta=np.empty(0, object),
        token=call.name,
    )


def _cuts(call: Call, lazy: Mapping[str, da.Array]) -> list[int]:
    """Cuts the samples wherever any argument is cut, so no chunk is larger than the user's."""
    ends = (itertools.accumulate(x.chunks[-1]) for n, x in lazy.items() if call.has_samples(n))
    return [0, *sorted({samples_of(call)}.union(*ends) - {0} or {0})]


def _operand(call: Call, name: str, chunks: tuple[int, ...]) -> tuple[da.Array, tuple[str, ...]]:
    """Gives an argument in the blocks that the tasks take, and the labels of its axes."""
    value = call.arguments[name]
    labels = [f"{name}.{axis}" for axis in range(len(call.shape(name)))]
    if call.has_samples(name):
        labels[-1] = _SAMPLES
    layout = tuple(chunks if label == _SAMPLES else -1 for label in labels)
    if isinstance(value, da.Array):
        return value.rechunk(layout), tuple(labels)
    array = as_array(call.name, call.slots[name], value)
    return da.from_array(array, layout, name=False), tuple(labels)  # it makes a copy


def _picked(tasks: da.Array, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> da.Array:
    """Gives one output, as the array that picks it from each task's dict."""
    axes = {f"{name}.{axis}": size for axis, size in enumerate(shape[:-1])}
    return da.blockwise(
        operator.itemgetter(name),
        (*axes, _SAMPLES),
        tasks,
        (_SAMPLES,),
        new_axes=axes,
        meta=np.empty((0,) * len(shape), dtype),
        token=name,
    )
