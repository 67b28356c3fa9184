"""torch, Warp, JAX and Dask as hawk sees them: their memory, streams, captures and graphs.

Nothing here imports any of them, or starts a GPU that its owner has not started.
"""

import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pluggy

from hawk.arrays import structured
from hawk.backend import ArrayLibrary
from hawk.errors import BadValue


class _Keeper:
    """Stands for something that is released with the last reference to it."""


def _torch() -> Any:
    return sys.modules["torch"]


def _torch_empty(shape: Sequence[int], dtype: np.dtype[Any], device: int) -> object:
    torch = _torch()
    try:
        return torch.empty(tuple(shape), dtype=getattr(torch, dtype.name), device=f"cuda:{device}")
    except torch.OutOfMemoryError as error:
        raise MemoryError(str(error)) from error


def _torch_complex(real: Any, imag: Any) -> object:
    """Gives the tensor that the two are the parts of, if there is one."""
    whole = real._base
    if whole is not None and whole.is_complex() and not whole.is_conj():
        both = zip((whole.real, whole.imag), (real, imag), strict=True)
        if not whole.requires_grad and all(own.is_set_to(part) for own, part in both):
            return whole
    return _torch().complex(real, imag)


def _torch_stream(device: int) -> int | None:
    cuda = _torch().cuda
    return int(cuda.current_stream(device).cuda_stream) if cuda.is_initialized() else None


@contextmanager
def _torch_recording(stream: int, device: int) -> Iterator[object]:
    """Sends torch's work to a stream that is being captured. It yields what must stay alive."""
    cuda = _torch().cuda
    if not cuda.is_initialized():
        yield None
        return
    with (
        cuda.device(device),
        cuda.stream(cuda.ExternalStream(stream, device)),
        _torch_pool(device) as keeper,
        # The pool serves this thread alone, and `backward()` would run on another.
        _torch().autograd.set_multithreading_enabled(False),
    ):
        yield keeper


@contextmanager
def _torch_pool(device: int) -> Iterator[object]:
    """Gives temporaries a pool of their own, since the graph keeps their addresses.

    It lasts as long as what this yields. A `MemPool` would end the process if it were freed during
    any other capture, so this takes the steps that torch's own graphs take.
    """
    calls, pool, keeper = _torch()._C, _torch().cuda.graph_pool_handle(), _Keeper()
    calls._cuda_beginAllocateCurrentThreadToPool(device, pool)
    weakref.finalize(keeper, calls._cuda_releasePool, device, pool).atexit = False
    try:
        yield keeper
    finally:
        calls._cuda_endAllocateToPool(device, pool)


def _torch_graph(graph: Any) -> int | None:
    if not isinstance(graph, _torch().cuda.CUDAGraph):
        return None
    try:
        handle = int(graph.raw_cuda_graph())
    except RuntimeError as error:
        raise BadValue(
            f"eagle.graph.child: torch gives no graph ({error}); "
            "capture into a torch.cuda.CUDAGraph(keep_graph=True)"
        ) from None
    from eagle_interop.torch_draws import may_draw

    if may_draw(graph):
        raise BadValue(
            "eagle.graph.child: this graph of torch may draw random numbers, which only its own "
            "replay() renews; use eagle.graph.opaque(graph.replay, reads, writes, eager=True)"
        )
    return handle


def has_tangent(tensor: Any) -> bool:
    torch = _torch()
    if not torch._C._is_fwd_grad_enabled():  # inside an operator, to ask would be an error
        return False
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def is_tracing() -> bool:
    """Tells whether torch is noting its own operations, as for `make_fx`, to repeat them later."""
    torch = _torch()
    keys = torch._C._TorchDispatchModeKey
    is_noted = any(torch._C._get_dispatch_mode(key) for key in (keys.PROXY, keys.FAKE))
    is_noted |= torch.jit.is_tracing()
    return is_noted or bool(torch._ops._get_dispatch_mode_pre_dispatch(keys.PROXY))


def _transformed(tensor: Any) -> str | None:
    """Says why a tensor cannot be used, if a transform, forward mode or a trace is at work."""
    remedy = "use plan.run, simulate or ode.solve"
    if _torch()._C._functorch.is_functorch_wrapped_tensor(tensor):
        return f"belongs to a transform of torch.func, which cannot see this work; {remedy}"
    if has_tangent(tensor):
        return f"has a tangent, which would be lost here; {remedy}"
    return (
        f"is being traced by torch, which would miss this work; {remedy}" if is_tracing() else None
    )


def _torch_refusal(tensor: Any) -> str | None:
    """Says why a tensor cannot be taken as plain memory, if it cannot."""
    torch = _torch()
    if not isinstance(tensor, torch.Tensor):
        return None
    if reason := _transformed(tensor):
        return reason
    if tensor.requires_grad and torch.is_grad_enabled():
        return (
            "requires a gradient, which would be lost here; use plan.run, simulate or ode.solve, "
            "through which backward() flows, or pass its detach()"
        )
    if not hasattr(np, str(tensor.dtype).removeprefix("torch.")):
        return f"holds {tensor.dtype}, which no kernel takes; convert it to float32 or float64"
    if tensor.layout != torch.strided or tensor.is_neg():
        return (
            "is a sparse or a negated view, not plain memory; pass its to_dense() or resolve_neg()"
        )
    return None


def _torch_place(tensor: Any) -> object:
    if not isinstance(tensor, _torch().Tensor):
        return None
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


TORCH = ArrayLibrary(
    "torch",
    "cuda",
    empty=_torch_empty,
    stream=_torch_stream,
    recording=_torch_recording,
    graph=_torch_graph,
    refusal=_torch_refusal,
    # The twin keeps the storage alive, whatever is assigned to the tensor's `data`.
    plain=lambda value: value.detach() if isinstance(value, _torch().Tensor) else value,
    place=_torch_place,
    complex=_torch_complex,
    # Autograd then refuses a backward() that needs the values which were overwritten.
    written=lambda tensor: _torch().autograd.graph.increment_version(tensor),
)


def _warp() -> Any:
    return sys.modules["warp"]


def _warp_runtime() -> Any:
    """Gives the runtime, or None until it has started. Warp's public API would start it."""
    context = sys.modules.get("warp._src.context") or sys.modules.get("warp.context")
    return getattr(context, "runtime", None)


def _warp_gpu(number: int) -> Any:
    """Gives Warp's device of that number, or None unless Warp is at work there."""
    gpus = getattr(_warp_runtime(), "cuda_devices", ())
    return next((gpu for gpu in gpus if gpu.ordinal == number and gpu.has_context), None)


def _warp_empty(shape: Sequence[int], dtype: np.dtype[Any], device: int) -> object:
    warp = _warp()
    try:
        return warp.empty(tuple(shape), warp.dtype_from_numpy(dtype), device=f"cuda:{device}")
    except RuntimeError as error:
        if "Failed to allocate" in str(error):
            raise MemoryError(str(error)) from error
        raise


def _warp_stream(device: int) -> int | None:
    gpu = _warp_gpu(device)
    return int(gpu.stream.cuda_stream or 0) if gpu else None


@contextmanager
def _warp_recording(stream: int, device: int) -> Iterator[object]:
    """Sends Warp's work to a stream that is being captured. It yields what must stay alive."""
    gpu, warp = _warp_gpu(device), _warp()
    if gpu is None:
        yield None
        return
    theirs = warp.Stream(gpu, cuda_stream=stream)
    # Warp unloads old kernels, unless it knows of a capture that uses them.
    capture = warp.ScopedCapture(stream=theirs, force_module_load=False, external=True)
    with warp.ScopedStream(theirs, sync_enter=False), capture:
        yield theirs, capture


def _warp_graph(graph: Any) -> int | None:
    is_captured = isinstance(graph, _warp().Graph) and graph.device.is_cuda and graph.graph
    return int(graph.graph.value) if is_captured else None


def _is_taped(array: Any) -> bool:
    return bool(getattr(array, "requires_grad", False)) and _warp_runtime().tape is not None


@contextmanager
def paused_tape() -> Iterator[Any]:
    """Takes Warp's tape away for a while, and gives it, or None if none is recording."""
    tape = getattr(_warp_runtime(), "tape", None)
    if tape is None:
        yield None
        return
    _warp_runtime().tape = None
    try:
        yield tape
    finally:
        _warp_runtime().tape = tape


def _warp_place(array: Any) -> object:
    """Changes if a tensor behind the array moves, and also under a tape, which must be refused."""
    return _torch_place(array._tensor) if hasattr(array, "_tensor") else None, _is_taped(array)


def _warp_refusal(value: Any) -> str | None:
    """Says why a value of Warp cannot be taken as plain memory, if it cannot."""
    warp, kind = _warp(), getattr(value, "dtype", type(value))
    if getattr(kind, "_wp_generic_type_str_", None) in ("quat_t", "transform_t"):
        return (
            "holds Warp's quaternions, whose scalar comes last, where ours comes first; "
            "pass plain vectors, as in q.view(wp.vec4d), and reorder the parts in the kernel"
        )
    # Its array interface calls these integers.
    if getattr(kind, "_wp_scalar_type_", kind) is getattr(warp, "bfloat16", None):
        return "holds bfloat16, which no kernel takes; convert it to float32 or float64"
    if not isinstance(value, warp.array):
        is_gathered = hasattr(value, "contiguous")
        return "is not plain memory; pass its contiguous()" if is_gathered else None
    if _is_taped(value):
        return (
            "requires a gradient, but the wp.Tape would miss this work; use plan.run, simulate, "
            "or a bound launch with no limit, which record themselves"
        )
    if value.device and value.device.is_cpu and value.device.is_capturing:
        return "is used inside a capture of Warp, which would miss this work; launch outside it"
    return None


def _warp_plain(value: Any) -> object:
    """Converts one of Warp's numbers, vectors or matrices to NumPy's."""
    if hasattr(value, "_shape_"):  # a matrix is flat in its buffer
        return np.asarray(value).reshape(value._shape_)
    return value.value if hasattr(value, "_type_") else value


WARP = ArrayLibrary(
    "warp",
    "cuda",
    empty=_warp_empty,
    stream=_warp_stream,
    is_capturing=lambda device: bool((gpu := _warp_gpu(device)) and gpu.is_capturing),
    recording=_warp_recording,
    graph=_warp_graph,
    refusal=_warp_refusal,
    plain=_warp_plain,
    inner_axes=lambda array: len(getattr(getattr(array, "dtype", None), "_shape_", ())),
    place=_warp_place,
)


def _jax_refusal(value: object) -> str | None:
    if isinstance(value, sys.modules["jax"].core.Tracer):
        return "is being traced by JAX, so it has no memory; use plan.run, simulate or ode.solve"
    return None


def _jax_place(value: object) -> object:
    """Tells whether an array was deleted or donated. Until then it stays where it is."""
    return isinstance(value, sys.modules["jax"].Array) and value.is_deleted()


def _jax_complex(real: Any, imag: Any) -> object:
    return sys.modules["jax"].lax.complex(real, imag)


def _dask_complex(real: Any, imag: Any) -> object:
    return real.map_blocks(structured.joined, imag, dtype=np.result_type(real.dtype, np.complex64))


JAX = ArrayLibrary("jax", "cuda", refusal=_jax_refusal, place=_jax_place, complex=_jax_complex)
# Its own conversion to NumPy drops a mask.
DASK = ArrayLibrary("dask.array", "cpu", plain=lambda array: array.compute(), complex=_dask_complex)


@pluggy.HookimplMarker("hawk")
def hawk_array_libraries() -> list[ArrayLibrary]:
    """Tells hawk of the libraries."""
    return [DASK, JAX, TORCH, WARP]
