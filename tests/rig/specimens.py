"""Small kernels written in LLVM text, and the calls that the rig's own tests make with them."""

import ctypes
import functools

import llvmlite.binding as llvm
import numpy as np
from cuda.bindings import driver as cu

from rig.arrays import Array, to_device
from rig.calls import checked

_KERNEL = """
target datalayout = "{layout}"
target triple = "nvptx64-nvidia-cuda"
{prelude}
define ptx_kernel void @k({parameters}) {{
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %ntid = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %ctaid = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %first = mul i32 %ctaid, %ntid
  %i = add i32 %first, %tid
  {body}
  ret void
}}
"""


@functools.cache
def _machine() -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("nvptx64-nvidia-cuda")
    return target.create_target_machine(cpu="sm_75", features="+ptx70", opt=3)


@functools.cache
def ptx(parameters: str, body: str, prelude: str = "") -> str:
    """The kernel `k`. Its body sees `%tid`, and `%i`, the thread's number in the grid."""
    layout = _machine().target_data
    text = _KERNEL.format(layout=layout, prelude=prelude, parameters=parameters, body=body)
    module = llvm.parse_assembly(text)
    module.verify()
    return _machine().emit_assembly(module)


def load(text: str):
    module = checked(cu.cuModuleLoadData(text.encode() + b"\0"))
    return checked(cu.cuModuleGetFunction(module, b"k"))


def _packed(arguments) -> tuple:
    """An array goes as its address, bytes as they are, and anything else as 64 bits."""
    values = [
        (ctypes.c_char * len(one)).from_buffer_copy(one)
        if isinstance(one, bytes)
        else ctypes.c_uint64(one.ptr if isinstance(one, Array) else int(one))
        for one in arguments
    ]
    return np.array([ctypes.addressof(value) for value in values], np.uint64), values


def launch(function, *arguments, grid=1, block=1, shared=0, stream=0) -> None:
    table, _kept = _packed(arguments)
    sizes = grid, 1, 1, block, 1, 1, shared
    checked(cu.cuLaunchKernel(function, *sizes, int(stream), table.ctypes.data, 0))


def run(text: str, *arguments, **shape) -> list[np.ndarray]:
    """Launch on copies of the arrays among the arguments, and give what those become."""
    moved = [to_device(one) if isinstance(one, np.ndarray) else one for one in arguments]
    launch(load(text), *moved, **shape)
    return [one.get() for one in moved if isinstance(one, Array)]


def with_node_parameters(call, function, *arguments):
    """Make a call whose last argument describes a kernel node of one thread."""
    (table, _kept), given = _packed(arguments), cu.CUDA_KERNEL_NODE_PARAMS()
    given.func, given.kernelParams = function, table.ctypes.data
    given.gridDimX = given.gridDimY = given.gridDimZ = 1
    given.blockDimX = given.blockDimY = given.blockDimZ = 1
    return checked(call(given))


def add_kernel(graph, after: list, function, *arguments):
    add = functools.partial(cu.cuGraphAddKernelNode, graph, after, len(after))
    return with_node_parameters(add, function, *arguments)


def add_conditional(graph, after: list, handle, kind: str) -> tuple:
    """The node and its body. `kind` is "IF" or "WHILE"."""
    given = cu.CUgraphNodeParams()
    given.type = cu.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
    given.conditional.handle, given.conditional.size = handle, 1
    given.conditional.ctx = checked(cu.cuCtxGetCurrent())
    given.conditional.type = getattr(cu.CUgraphConditionalNodeType, f"CU_GRAPH_COND_TYPE_{kind}")
    edges = [None] if cu.CUDA_VERSION >= 13000 else []
    node = checked(cu.cuGraphAddNode(graph, after, *edges, len(after), given))
    return node, int(given.conditional.phGraph_out[0])


def append_digit():
    """`*p = *p * 10 + digit`, so that the result spells the order of the launches."""
    body = """
      %old = load i64, ptr %p
      %shifted = mul i64 %old, 10
      %new = add i64 %shifted, %digit
      store i64 %new, ptr %p
    """
    return load(ptx("ptr %p, i64 %digit", body))


def spin():
    """Counts iterations in `*iterations` until `*flag` is set."""
    body = """
      br label %loop
    loop:
      %old = atomicrmw add ptr %iterations, i64 1 monotonic
      %seen = load volatile i64, ptr %flag
      %stop = icmp ne i64 %seen, 0
      br i1 %stop, label %done, label %loop
    done:
    """
    return load(ptx("ptr %flag, ptr %iterations", body))
