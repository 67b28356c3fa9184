"""Answers in tensors, through which `backward()` flows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from eagle.diff import reverse
from eagle.wrapping import Call, Outcome
from eagle_interop.libraries import transformed
from eagle_interop.writing import require_gradients, targets_of, write_back
from hawk.errors import BadValue, NotDifferentiable


def wrap(call: Call) -> Any:
    """Answers a call that has a tensor."""
    tensors = {name: x for name, x in call.arguments.items() if isinstance(x, torch.Tensor)}
    for name, tensor in tensors.items():
        if problem := transformed(tensor):  # now, for detach() would hide it
            raise NotDifferentiable(f"{call.name}: {name!r} {problem}")
    plain = call.replace(arguments={**call.arguments, **_detached(tensors)})
    varied = {name: x for name, x in tensors.items() if x.requires_grad and torch.is_grad_enabled()}
    if varied:
        return call.answer(_tracked(plain, tensors, varied))
    outcome = plain.run()
    outputs = {name: _tensor(array) for name, array in outcome.outputs.items()}
    outputs |= {name: tensors[name] for name in targets_of(call) if name in tensors}
    return call.answer(outcome._replace(outputs=outputs))


def _tracked(
    call: Call, tensors: Mapping[str, torch.Tensor], varied: Mapping[str, torch.Tensor]
) -> Outcome:
    """Runs on copies as a step of autograd, and only then writes in place."""
    require_gradients(call, varied, "its detach()")
    targets = targets_of(call)
    for name, tensor in varied.items():
        if name in targets and (tensor if tensor._base is None else tensor._base).is_leaf:
            raise BadValue(
                f"{call.name}: {name!r} is written in place, but is a leaf that requires a "
                "gradient; pass its clone()"
            )
    if call.inplace:
        call.check()
    outcome = call.replace(inplace=False, record=True).run()
    results = _Launch.apply(outcome, [*varied], *varied.values())
    outputs = dict(zip(outcome.outputs, results, strict=True))
    write_back(call, [name for name in targets if name not in tensors], _detached(outputs))
    # torch's own copy keeps the books of a write in place: versions, views and their history.
    outputs |= {name: tensors[name].copy_(outputs[name]) for name in targets if name in tensors}
    return Outcome(outputs, outcome.record if call.record else None)


def _detached(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: tensor.detach() for name, tensor in tensors.items()}


def _tensor(array: Any) -> torch.Tensor:
    if isinstance(array, np.ndarray | np.generic):
        return torch.from_numpy(np.asarray(array))
    return array if isinstance(array, torch.Tensor) else torch.from_dlpack(array)


class _Launch(torch.autograd.Function):
    """Ties the outputs of a recorded run to the inputs that are `named`."""

    @staticmethod
    def forward(
        ctx: Any, outcome: Outcome, named: Sequence[str], *inputs: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        # The outputs will own `ctx`, so it must not own them.
        ctx.record, ctx.outputs, ctx.inputs = outcome.record, [*outcome.outputs], named
        ctx.places = [(x.device, x.dtype) for x in inputs]
        results = tuple(map(_tensor, outcome.outputs.values()))
        ctx.mark_non_differentiable(*(x for x in results if not x.is_floating_point()))
        ctx.set_materialize_grads(False)  # an output that is not used then adds exactly nothing
        return results

    @staticmethod
    def backward(ctx: Any, *bars: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        # torch's `once_differentiable` would let a gradient pass for a constant.
        if torch.is_grad_enabled():
            raise NotDifferentiable(
                f"backward() through {ctx.record!r} gives first derivatives only; leave "
                "create_graph out, or run the kernel from hawk.diff.vjp and differentiate that"
            )
        named = zip(ctx.outputs, bars, strict=True)
        seeds = {
            name: bar.detach().to_dense().resolve_neg() for name, bar in named if bar is not None
        }
        found = zip(reverse(ctx.record, seeds, ctx.inputs).values(), ctx.places, strict=True)
        return None, None, *(_tensor(bar).to(*place) for bar, place in found)
