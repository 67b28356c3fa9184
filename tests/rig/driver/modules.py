"""Entry points: loading PTX, and launching its kernels."""

import ctypes
import functools
import math

import numpy as np
from cuda.bindings.driver import CUfunction_attribute

from rig.driver import ordering, schedule
from rig.driver.devices import BLOCK_LIMITS, GRID_LIMITS, SHARED_BYTES, THREADS, write_text
from rig.driver.entries import Address, Handle, Int, Ints, Size, Unsigned, Words, entry, require
from rig.driver.model import Driver, Refusal, reserve
from rig.driver.objects import Action, Function, Kind, Module
from rig.ptx import syntax
from rig.ptx.blocks import Kernel
from rig.ptx.errors import Fault, Unsupported
from rig.ptx.launch import Launch
from rig.ptx.linking import SET_CONDITIONAL
from rig.ptx.memory import Region, padded

CONDITIONALS_SINCE = 12030

_ERROR_LOG, _ERROR_LOG_SIZE = 5, 6  # CUjit_option
_PARAMETER_BYTES, _CONSTANT_BYTES, _LOCAL_BYTES = 4096, 64 * 1024, 512 * 1024


@functools.lru_cache(maxsize=256)
def _decoded(ptx: str) -> tuple[syntax.Module, list[Kernel]]:
    module = syntax.parse(ptx)
    kernels = [Kernel(module, one) for one in module.functions.values() if one.is_kernel]
    if sum(one.size for one in module.variables if one.space == "const") > _CONSTANT_BYTES:
        raise Unsupported("the module has too much constant data")
    for kernel in kernels:
        if sum(parameter.size for parameter in kernel.parameters) > _PARAMETER_BYTES:
            raise Unsupported(f"{kernel.name} has too many bytes of parameters")
        if kernel.bytes_in("shared") > SHARED_BYTES:
            raise Unsupported(f"{kernel.name} has too much shared data")
    return module, kernels


def _newest_ptx(version: int) -> tuple[int, int]:
    """CUDA 11 brought PTX 7, 12 brought 8, and so on. The minors part at 12.6, which kept 8.5."""
    major, minor = version // 1000, version % 1000 // 10
    return (6, 3 + minor) if major == 10 else (major - 4, minor - (major == 12 and minor > 5))


def _compile(driver: Driver, image: bytes) -> tuple[str, syntax.Module, list[Kernel]]:
    require(not image.startswith(b"\x7fELF"), "only PTX can be interpreted", "NO_BINARY_FOR_GPU")
    if not driver.has_jit:
        raise Refusal("JIT_COMPILER_NOT_FOUND")
    driver.ptx.append(image.decode(errors="replace"))
    ptx = driver.rewrite_ptx(driver.ptx[-1])
    try:
        parsed, kernels = _decoded(ptx)
    except Unsupported as error:
        raise Refusal("INVALID_PTX", str(error)) from None
    if parsed.version > _newest_ptx(driver.version):
        raise Refusal("UNSUPPORTED_PTX_VERSION")
    if divmod(parsed.target, 10) > driver.capability:
        raise Refusal("INVALID_PTX")
    if SET_CONDITIONAL in parsed.functions and driver.version < CONDITIONALS_SINCE:
        raise Refusal("INVALID_PTX", f"Unresolved extern function '{SET_CONDITIONAL}'")
    return ptx, parsed, kernels


@entry(2000)
def cuModuleLoadData(driver, out: Words, image: ctypes.c_char_p):
    context = driver.context()
    ptx, parsed, kernels = _compile(driver, image)
    module = Module(context, ptx, {})
    for variable in parsed.variables:
        if variable.space in ("global", "const"):
            name, space, size = variable.name, variable.space, variable.size
            data = np.frombuffer(variable.initial.ljust(padded(size), b"\0"), np.uint8).copy()
            region = Region(
                name, space, reserve(size), size, data, context.device, space != "const"
            )
            module.variables[name] = region
            driver.addresses.add(region)
    for kernel in kernels:
        module.functions[kernel.name] = Function(context, module, kernel)
        driver.register(module.functions[kernel.name])
    out[0] = driver.register(module)


@entry(2010)
def cuModuleLoadDataEx(
    driver, out: Words, image: ctypes.c_char_p, count: Unsigned, names: Ints, values: Words
):
    options = dict(zip(names[:count], values[:count], strict=True))
    try:
        cuModuleLoadData(driver, out, image)
    except Refusal as refusal:
        if _ERROR_LOG in options:
            room = options.get(_ERROR_LOG_SIZE, 0) % 2**32
            write_text(options[_ERROR_LOG], room, f"error   : {refusal.reason or refusal.status}")
        raise


@entry(2000, releases=True)
def cuModuleUnload(driver, handle: Handle):
    module = driver.find_here(Module, handle)
    ordering.refuse_if_unsafe(driver)
    schedule.finish(driver, module.context, module.context.unfinished)
    for thing in driver.find(Module, handle), *module.functions.values():
        del driver.handles[thing.handle]
    for region in module.variables.values():
        driver.addresses.remove(region)


@entry(2000)
def cuModuleGetFunction(driver, out: Words, handle: Handle, name: ctypes.c_char_p):
    function = driver.find_here(Module, handle).functions.get(name.decode())
    require(function, f"the module has no kernel {name.decode()}", "NOT_FOUND")
    out[0] = function.handle


@entry(3020)
def cuModuleGetGlobal(driver, out: Words, size: Words, handle: Handle, name: ctypes.c_char_p):
    region = driver.find_here(Module, handle).variables.get(name.decode())
    require(region, f"the module has no variable {name.decode()}", "NOT_FOUND")
    out[0], size[0] = region.base, region.size


@entry(2020)
def cuFuncGetAttribute(driver, out: Ints, attribute: Int, handle: Handle):
    kernel = driver.find_here(Function, handle).kernel
    out[0] = {
        "MAX_THREADS_PER_BLOCK": kernel.most_threads,
        "SHARED_SIZE_BYTES": kernel.bytes_in("shared"),
        "LOCAL_SIZE_BYTES": kernel.bytes_in("local"),
        "MAX_DYNAMIC_SHARED_SIZE_BYTES": SHARED_BYTES - kernel.bytes_in("shared"),
        "NUM_REGS": 32,  # a placeholder: only `rig.assembler` knows
    }[CUfunction_attribute(attribute).name.removeprefix("CU_FUNC_ATTRIBUTE_")]


@entry(6050)
def cuOccupancyMaxActiveBlocksPerMultiprocessor(
    driver, out: Ints, handle: Handle, threads: Int, shared: Size
):
    kernel = driver.find_here(Function, handle).kernel
    require(threads > 0, "the block is empty")
    by_memory = SHARED_BYTES // max(kernel.bytes_in("shared") + shared, 1)
    by_threads = THREADS // threads if threads <= kernel.most_threads else 0
    out[0] = min(driver.resident_blocks, by_threads, by_memory)


def launching(driver: Driver, function: Function, sizes: tuple[int, ...], table: Words) -> Action:
    """`sizes` are the grid's three, the block's three, and the bytes of shared memory."""
    kernel, module, (grid, block, shared) = function.kernel, function.module, _fit(function, sizes)
    require(table or not kernel.parameters, "the parameters are missing")
    arguments = [ctypes.string_at(table[i], one.size) for i, one in enumerate(kernel.parameters)]
    symbols = {name: region.base for name, region in module.variables.items()}

    def perform(conditions):
        def set_conditional(handle: int, value: int) -> None:
            if handle not in conditions:
                raise Fault("LAUNCH_FAILED", f"{handle:#x} is no handle of the running graph")
            conditions[handle] = value

        if module.handle not in driver.handles:
            raise Fault("LAUNCH_FAILED", f"the module of {kernel.name} has been unloaded")
        driver.counts["kernel"] += 1
        place = symbols, driver.addresses, function.context.device
        launch = Launch(kernel, grid, block, shared, arguments, *place, set_conditional)
        return launch.run(driver.random)

    return Action(Kind.KERNEL, function.context, perform, kernel.name, kernel.bytes_in("local"))


def reserve_local(driver: Driver, action: Action) -> None:
    """Local memory is set aside for all the threads that the device holds, whatever the grid."""
    if action.local:
        context = action.context
        more = max(action.local * THREADS * driver.multiprocessors - context.local, 0)
        if driver.used(context.device) + more > driver.memory:
            raise Refusal("OUT_OF_MEMORY")
        context.local += more


def _fit(function: Function, sizes: tuple[int, ...]) -> tuple[tuple, tuple, int]:
    kernel, grid, block, shared = function.kernel, sizes[:3], sizes[3:6], sizes[6]
    limits = zip(grid + block, GRID_LIMITS + BLOCK_LIMITS, strict=True)
    require(all(0 < size <= most for size, most in limits), f"grid {grid}, block {block}")
    require(math.prod(block) <= kernel.most_threads, f"block {block} is too large")
    require(block == (*(kernel.required_block or block), 1, 1)[:3], "the block breaks .reqntid")
    require(kernel.bytes_in("shared") + shared <= SHARED_BYTES, "too much shared memory")
    require(kernel.bytes_in("local") <= _LOCAL_BYTES, "too much local memory")
    return grid, block, shared


@entry(4000)
def cuLaunchKernel(
    driver,
    function: Handle,
    grid_x: Unsigned,
    grid_y: Unsigned,
    grid_z: Unsigned,
    block_x: Unsigned,
    block_y: Unsigned,
    block_z: Unsigned,
    shared: Unsigned,
    stream: Handle,
    table: Words,
    extra: Address,
):
    require(not extra, "`extra` is not modelled", "NOT_SUPPORTED")
    sizes = grid_x, grid_y, grid_z, block_x, block_y, block_z, shared
    action = launching(driver, driver.find_here(Function, function), sizes, table)
    reserve_local(driver, action)
    ordering.submit(driver, ordering.find_stream(driver, stream), action)
