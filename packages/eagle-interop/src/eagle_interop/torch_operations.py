"""A run and its derivatives as operations of torch's: a function, and for a trace an operator."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from eagle_interop.batches import batch_shape, folded, one_by_one
from eagle_interop.deferring import eval_shape
from eagle_interop.derivatives import Form, Group, Run, Term
from eagle_interop.libraries import is_tracing

_Tensors = Sequence[torch.Tensor]

#: A trace names its forms by their places here. Nothing tells when a trace is gone, so they stay.
_TRACED: list[Form] = []
_is_vectorized = torch._C._functorch.is_legacy_batchedtensor


def as_tensor(array: Any) -> torch.Tensor:
    if isinstance(array, np.ndarray | np.generic):
        return torch.from_numpy(np.asarray(array))
    return array if isinstance(array, torch.Tensor) else torch.from_dlpack(array)


def outputs_of(run: Run, inputs: _Tensors, progress: bool | None) -> dict[str, torch.Tensor]:
    """Makes the run, and gives its outputs with their history."""
    if torch._C._are_functorch_transforms_active() or is_tracing():
        stand_ins = {name: _stand_in(x) for name, x in zip(run.inputs, inputs, strict=True)}
        call = run.call.replace(arguments={**run.call.arguments, **stand_ins}, record=False)
        run.outputs, made = eval_shape(call, run.inputs), None
    else:
        given = {name: x.detach() for name, x in zip(run.inputs, inputs, strict=True)}
        outcome = run.call.replace(
            arguments={**run.call.arguments, **given}, progress=progress
        ).run()
        made, run.record = [*map(as_tensor, outcome.outputs.values())], outcome.record
        kinds = ((tuple(x.shape), _dtype(x)) for x in made)
        run.outputs = dict(zip(outcome.outputs, kinds, strict=True))
    results = _Function.apply(Form(run, Group(True, (*run.outputs,))), made, *inputs)
    return dict(zip(run.outputs, results, strict=True))


def _dtype(tensor: torch.Tensor) -> Any:
    """Gives NumPy's type for a tensor's, or where it has none, the tensor's own."""
    name = str(tensor.dtype).removeprefix("torch.")
    return np.dtype(name) if hasattr(np, name) else tensor.dtype


@dataclasses.dataclass
class _StandIn:
    shape: tuple[int, ...]
    dtype: Any


def _stand_in(tensor: torch.Tensor) -> _StandIn:
    return _StandIn(tuple(map(int, tensor.shape)), _dtype(tensor))


def _blanks(form: Form, operands: _Tensors) -> list[torch.Tensor]:
    """Gives a tensor with the shape, the type and the device of each result, in no memory."""
    sizes = [_stand_in(x) for x in operands]
    batch, blanks = batch_shape(form, sizes), []
    for name in form.open.names:
        if form.open.is_of_outputs:
            shape, dtype = form.run.outputs[name][0], getattr(torch, form.run.outputs[name][1].name)
            like = next((x for x in operands if not x.is_cpu), operands[0])
        else:
            like = operands[place := form.run.inputs.index(name)]
            shape, dtype = sizes[place].shape[form.batch_axes :], like.dtype
        blanks.append(like.new_zeros((), dtype=dtype).expand(batch + shape))
    return blanks


def _evaluated(form: Form, operands: _Tensors) -> list[torch.Tensor]:
    blanks = _blanks(form, operands)

    def converted(results: Iterable[Any], axes: int = 0) -> list[torch.Tensor]:
        return [
            like.new_zeros(like.shape[axes:]) if x is None else as_tensor(x).to(like).contiguous()
            for x, like in zip(results, blanks, strict=True)
        ]

    plain = [x.detach().to_dense().resolve_neg() for x in operands]
    if not form.batch_axes:
        return converted(form.evaluated(plain))
    results = folded(form, [x.numpy() for x in plain]) if all(x.is_cpu for x in plain) else None
    if results is not None:
        return converted(results)
    stacks = one_by_one(form, plain, lambda item: converted(item, form.batch_axes))
    return [
        torch.stack(items).reshape(like.shape) if items else like.clone()
        for items, like in zip(stacks, blanks, strict=True)
    ]


def _differentiable(operands: _Tensors, form: int) -> _Tensors:
    return _applied(_TRACED[form], operands)


# A `custom_op` would have no forward mode, and give zeros for it.
_LIBRARY = torch.library.Library("eagle", "DEF")
_LIBRARY.define("run(Tensor[] operands, int form) -> Tensor[]")
_LIBRARY.impl("run", lambda xs, form: _evaluated(_TRACED[form], xs), "CompositeExplicitAutograd")
_LIBRARY.impl("run", _differentiable, "Autograd")
_LIBRARY.impl("run", _differentiable, "FuncTorchDynamicLayerFrontMode")


@torch.library.register_fake("eagle::run", lib=_LIBRARY)
def _(operands: list[torch.Tensor], form: int) -> list[torch.Tensor]:
    return [blank.contiguous() for blank in _blanks(_TRACED[form], operands)]


def _applied(form: Form, operands: _Tensors) -> list[torch.Tensor]:
    """Applies a form, also to the batches of `vectorize=True`, which know of no `vmap` rule."""
    if not any(map(_is_vectorized, operands)):
        return [*_Function.apply(form, None, *operands)]
    torch._C._vmapmode_increment_nesting()
    level = torch._C._vmapmode_decrement_nesting()  # nothing else tells it
    stacks = [torch._remove_batch_dim(x, level, 1, 0) for x in operands]
    results = _Function.apply(_batched(form), None, *stacks)
    return [torch._add_batch_dim(x, 0, level) for x in results]


def _batched(form: Form) -> Form:
    return dataclasses.replace(form, batch_axes=form.batch_axes + 1)


def _outer_tangents() -> Any:
    """torch turns forward mode off in a `jvp` rule, and so would drop an enclosing one's."""
    return torch.autograd.forward_ad._set_fwd_grad_enabled(True)


def _whole(dot: torch.Tensor | None, shape: torch.Size, dtype: Any, device: Any) -> torch.Tensor:
    if dot is None:
        return torch.zeros(shape, dtype=dtype, device=device)
    return dot.expand(shape).contiguous()


def _summed(terms: Iterable[Term], count: int) -> list[Any]:
    """Gives the sum of the terms at each place, or None where there is none."""
    totals: list[Any] = [None] * count
    for form, operands, places in terms:
        for place, x in zip(places, _applied(form, operands), strict=True):
            with _outer_tangents():
                totals[place] = x if totals[place] is None else totals[place] + x
    return totals


def _pulled_back(form: Form, operands: _Tensors, bars: Any, wanted: Sequence[bool]) -> list[Any]:
    found = _summed(form.cotangent_terms(operands, bars, wanted), len(operands))
    pairs = zip(found, operands, strict=True)
    return [bar if bar is None else bar.sum_to_size(x.shape) for bar, x in pairs]


def _is_plain(bars: Iterable[torch.Tensor | None]) -> bool:
    """Tells whether a backward pass is no part of a derivative, a batch or a trace."""
    return not (
        torch.is_grad_enabled()
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or is_tracing()
        or any(_is_vectorized(bar) for bar in bars if bar is not None)
    )


class _Function(torch.autograd.Function):
    """A form. If its results have been `made` already, it only ties them to the operands."""

    @staticmethod
    def forward(form: Form, made: _Tensors | None, *operands: torch.Tensor) -> Any:
        if made is not None:
            return (*made,)
        if not is_tracing():
            return (*_evaluated(form, operands),)
        _TRACED.append(form)
        with torch._C._AutoDispatchBelowAutograd():
            return (*torch.ops.eagle.run([*operands], len(_TRACED) - 1),)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: _Tensors) -> None:
        ctx.form, _, *operands = inputs
        ctx.save_for_backward(*operands)
        ctx.save_for_forward(*operands)
        ctx.results = [
            (x.shape, x.dtype, x.device) if x.is_floating_point() else None for x in output
        ]
        if ctx.form.run.record and not ctx.form.closed:
            ctx.blanks = [x.new_zeros(()).expand(x.shape) for x in operands]
        ctx.mark_non_differentiable(*(x for x in output if not x.is_floating_point()))
        ctx.set_materialize_grads(False)  # an output that is not used then adds exactly nothing

    @staticmethod
    def backward(ctx: Any, *bars: torch.Tensor | None) -> Any:
        # The record has its own copies, so for a plain backward() the inputs may have changed.
        operands = ctx.blanks if hasattr(ctx, "blanks") and _is_plain(bars) else ctx.saved_tensors
        return None, None, *_pulled_back(ctx.form, operands, bars, ctx.needs_input_grad[2:])

    @staticmethod
    def jvp(ctx: Any, _form: None, _made: None, *dots: torch.Tensor | None) -> Any:
        found = _summed(ctx.form.tangent_terms(ctx.saved_tensors, dots), len(ctx.results))
        with _outer_tangents():
            return tuple(
                like and _whole(x, *like) for x, like in zip(found, ctx.results, strict=True)
            )

    @staticmethod
    def vmap(info: Any, axes: Any, form: Form, _made: None, *operands: torch.Tensor) -> Any:
        pairs = zip(operands, axes[2:], strict=True)
        with _outer_tangents():
            stacks = [x[None] if axis is None else x.movedim(axis, 0) for x, axis in pairs]
        results = _Function.apply(_batched(form), None, *stacks)
        return results, (0,) * len(results)
