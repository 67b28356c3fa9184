"""Answers in tensors, through which autograd and the transforms of `torch.func` flow."""

from collections.abc import Mapping
from typing import Any

import torch

from eagle.wrapping import Call, Outcome
from eagle_interop.deferring import deferred
from eagle_interop.derivatives import Run
from eagle_interop.libraries import has_tangent, is_tracing
from eagle_interop.torch_operations import as_tensor, outputs_of
from eagle_interop.writing import require_gradients, targets_of, write_back
from hawk.errors import BadValue

_Tensors = Mapping[str, torch.Tensor]
_REMEDY = "its detach()"


def wrap(call: Call) -> Any:
    """Answers a call that has a tensor."""
    tensors = {name: x for name, x in call.arguments.items() if isinstance(x, torch.Tensor)}
    varied = {name: x for name, x in tensors.items() if x.requires_grad and torch.is_grad_enabled()}
    is_transformed = torch._C._are_functorch_transforms_active() or is_tracing()
    if varied or is_transformed or any(map(has_tangent, tensors.values())):
        return call.answer(_tracked(call, tensors, varied, is_transformed=is_transformed))
    outcome = _plain(call, tensors).run()
    outputs = {name: as_tensor(array) for name, array in outcome.outputs.items()}
    outputs |= {name: tensors[name] for name in targets_of(call) if name in tensors}
    return call.answer(outcome._replace(outputs=outputs))


def _plain(call: Call, tensors: _Tensors) -> Call:
    return call.replace(arguments={**call.arguments, **_detached(tensors)})


def _detached(tensors: _Tensors) -> dict[str, torch.Tensor]:
    return {name: tensor.detach() for name, tensor in tensors.items()}


def _tracked(call: Call, tensors: _Tensors, varied: _Tensors, *, is_transformed: bool) -> Outcome:
    """Runs on copies as an operation of torch's, and only then writes in place."""
    require_gradients(call, varied, _REMEDY)
    targets = targets_of(call)
    for name, tensor in varied.items():
        if name in targets and (tensor if tensor._base is None else tensor._base).is_leaf:
            raise BadValue(
                f"{call.name}: {name!r} is written in place, but is a leaf that requires a "
                "gradient; pass its clone()"
            )
    foreign = [name for name in targets if name not in tensors]
    if is_transformed and (foreign or call.record):
        problem = f"cannot write {foreign[0]!r}; pass a tensor" if foreign else "leaves no record"
        raise BadValue(f"{call.name}: under a transform or a trace of torch, a call {problem}")
    if call.inplace and not is_transformed:
        _plain(call, tensors).check()

    call = call.with_known_shapes() if is_transformed else call
    later = deferred(call, tensors).replace(record=call.record or bool(varied))
    run = Run(later, [*tensors], _REMEDY, {})
    # A higher derivative needs what was there before the write.
    inputs = [x.clone() if name in targets else x for name, x in tensors.items()]
    outputs = outputs_of(run, inputs, call.progress)
    write_back(call, foreign, _detached(outputs) if foreign else {})
    # torch's own copy keeps the books of a write in place: versions, views and their history.
    outputs |= {name: tensors[name].copy_(outputs[name]) for name in targets if name in tensors}
    return Outcome(outputs, run.record if call.record else None)
