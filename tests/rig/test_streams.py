"""The rules of contexts, memory and streams, and the laziness that shows a missing wait."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda.bindings import driver as cu

from rig.arrays import Stream, asarray, to_device
from rig.calls import DriverError, checked, current, retain
from rig.specimens import append_digit, launch, load, ptx, spin

NOT_READY = cu.CUresult.CUDA_ERROR_NOT_READY


def zero():
    array = to_device(np.zeros(1, "i8"))
    array.get()
    return array


def test_a_context_is_current_for_one_thread(violation):
    with violation("INVALID_CONTEXT"), ThreadPoolExecutor() as pool:
        checked(pool.submit(cu.cuMemAlloc, 8).result())


def test_handles_belong_to_their_context(violation):
    function, stream = append_digit(), Stream(device=1)
    with violation("INVALID_HANDLE", "stream is another"):
        launch(function, 0, 0, stream=stream.ptr)
    with violation("INVALID_HANDLE", "function is another"), current(retain(1)):
        launch(function, 0, 0)


def test_the_last_release_destroys_the_context(driver, violation):
    with current(retain(1)):
        checked(cu.cuMemAlloc(8))
        checked(cu.cuDevicePrimaryCtxRelease(1))
        with violation("CONTEXT_IS_DESTROYED"):
            checked(cu.cuMemAlloc(8))
    assert not driver.live()


@pytest.mark.pretended
def test_everything_is_released_once(driver, violation):
    made = [
        (cu.cuMemAlloc(8), cu.cuMemFree, "INVALID_VALUE"),
        (cu.cuMemAllocHost(8), cu.cuMemFreeHost, "INVALID_VALUE"),
        (cu.cuStreamCreate(0), cu.cuStreamDestroy, "INVALID_HANDLE"),
        (cu.cuEventCreate(0), cu.cuEventDestroy, "INVALID_HANDLE"),
        (cu.cuModuleLoadData(ptx("", "").encode() + b"\0"), cu.cuModuleUnload, "INVALID_HANDLE"),
        (cu.cuGraphCreate(0), cu.cuGraphDestroy, "INVALID_VALUE"),
    ]
    assert driver.live() == {"allocations": 2, "streams": 1, "events": 1, "modules": 1, "graphs": 1}
    for (_, handle), release, status in made:
        checked(release(handle))
        with violation(status):
            checked(release(handle))
    assert not driver.live()


def test_memory_runs_out_and_failures_can_be_injected(driver):
    driver.memory = 1000
    checked(cu.cuMemAlloc(600))
    assert checked(cu.cuMemGetInfo()) == [400, 1000]
    driver.fail_next("cuMemAlloc", after=2)
    outcomes = [int(cu.cuMemAlloc(size)[0]) for size in (401, 1, 1, 1)]
    assert outcomes == [2, 0, 2, 0]


@pytest.mark.pretended
def test_fresh_memory_holds_garbage_and_copies_stay_within_it(violation):
    address, out = int(checked(cu.cuMemAlloc(16))), np.zeros(16, "u1")
    checked(cu.cuMemcpyDtoH(out.ctypes.data, address, 16))
    assert out.all()
    checked(cu.cuMemsetD32(address, 0x01020304, 2))
    checked(cu.cuMemsetD8(address + 1, 9, 2))
    checked(cu.cuMemcpyDtoD(address + 12, address, 4))
    checked(cu.cuMemcpyDtoH(out.ctypes.data, address, 16))
    assert out[12:].tolist() == [4, 9, 9, 1]
    with violation("INVALID_VALUE", "overrun"):
        checked(cu.cuMemcpyHtoD(address + 1, out.ctypes.data, 16))


def test_a_pointer_tells_its_device(driver):
    array, attribute = to_device(np.zeros(4), device=1), cu.CUpointer_attribute
    ordinal, kind = (
        attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
    )
    assert [checked(cu.cuPointerGetAttribute(one, array[1:].ptr)) for one in (ordinal, kind)] == [
        1,
        2,
    ]
    assert cu.cuPointerGetAttribute(ordinal, np.zeros(1).ctypes.data)[0].name.endswith("VALUE")


@pytest.mark.pretended
def test_a_driver_may_be_too_old_or_lack_its_jit(driver, violation):
    driver.version = 12020
    load(ptx("", "").replace(".version 7.0", ".version 8.2"))
    with pytest.raises(DriverError, match="UNSUPPORTED_PTX_VERSION"):
        load(ptx("", "").replace(".version 7.0", ".version 8.3"))
    with violation("NOT_FOUND"):
        checked(cu.cuGraphConditionalHandleCreate(checked(cu.cuGraphCreate(0)), retain(0), 0, 0))
    driver.has_jit = False
    with pytest.raises(DriverError, match="JIT_COMPILER_NOT_FOUND"):
        load(ptx("", ""))


@pytest.mark.parametrize("shape", [{"grid": 0}, {"block": 257}, {"shared": 50_000}])
def test_launch_limits(violation, shape):
    function = load(ptx("", "").replace("k()", "k() .maxntid 256"))
    assert checked(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, 256, 0)) >= 2
    with violation("INVALID_VALUE"):
        launch(function, **shape)


@pytest.mark.parametrize(("blocking", "expected"), [(True, 123), (False, 13)])
@pytest.mark.pretended
def test_the_legacy_stream_orders_itself_against_blocking_streams_only(driver, blocking, expected):
    array, stream, append = zero(), Stream(blocking=blocking), append_digit()
    for digit, handle in (1, 0), (2, stream.ptr), (3, 0):
        launch(append, array, digit, stream=handle)
    assert driver.counts["kernel"] == 0
    assert array.get() == expected


@pytest.mark.pretended
def test_an_event_orders_only_what_came_before_it(driver):
    array, append, event = zero(), append_digit(), checked(cu.cuEventCreate(0))
    stream = Stream()
    launch(append, array, 1, stream=stream.ptr)
    checked(cu.cuEventRecord(event, stream.ptr))
    launch(append, array, 3, stream=stream.ptr)
    checked(cu.cuStreamWaitEvent(0, event, 0))
    launch(append, array, 2)
    assert array.get() == 12
    checked(cu.cuMemFree(checked(cu.cuMemAlloc(8))))  # waits for the whole context
    assert array.get() == 123


@pytest.mark.pretended
def test_page_locked_memory_is_read_late_and_pageable_memory_at_once(driver):
    locked, pageable = ctypes.c_int64.from_address(checked(cu.cuMemAllocHost(8))), ctypes.c_int64()
    for source, expected in (locked, 2), (pageable, 1):
        array, source.value = zero(), 1
        checked(cu.cuMemcpyHtoDAsync(array.ptr, ctypes.addressof(source), 8, 0))
        source.value = 2
        assert array.get() == expected


def test_a_blocking_copy_from_pageable_memory_may_land_after_it_returns(driver):
    array, one = zero(), np.ones(1, "i8")
    elsewhere = asarray(array)
    elsewhere.stream = Stream()
    checked(cu.cuMemcpyHtoD(array.ptr, one.ctypes.data, 8))
    assert (elsewhere.get(), array.get()) == (0, 1)


@pytest.mark.pretended
def test_an_endless_kernel_can_be_polled_watched_and_cancelled(driver):
    flag, iterations, stream = zero(), zero(), Stream()
    driver.query_budget, seen = 1000, [0]
    launch(spin(), flag, iterations, stream=stream.ptr)
    for _ in range(3):
        assert cu.cuStreamQuery(stream.ptr)[0] == NOT_READY
        seen.append(iterations.get().item())
    assert seen == sorted(set(seen))
    flag.set(1)
    assert flag.get() == 1
    checked(cu.cuStreamQuery(stream.ptr))


@pytest.mark.pretended
def test_a_blocked_thread_lets_another_cancel(driver):
    flag, iterations, stream = zero(), zero(), Stream()
    driver.timeout, driver.patience = 30, 10**9
    launch(spin(), flag, iterations, stream=stream.ptr)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(stream.synchronize)
        while iterations.get() == 0:
            pass
        assert not waiting.done()
        flag.set(1)
        flag.get()
        waiting.result()


@pytest.mark.pretended
def test_a_long_kernel_lets_other_streams_run_and_an_endless_one_times_out(driver, violation):
    flag, iterations, stream = zero(), zero(), Stream()
    launch(spin(), flag, iterations, stream=stream.ptr)
    driver.patience = 10_000
    flag.set(1)  # Nothing waits for this.
    stream.synchronize()
    assert iterations.get() > 300
    driver.timeout = 0.05
    with violation("LAUNCH_TIMEOUT"):
        launch(spin(), flag := zero(), iterations)
        iterations.get()


def test_a_host_function_runs_in_order_and_may_not_call_the_driver(violation):
    seen = []
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: seen.append(cu.cuMemAlloc(8)))
    checked(cu.cuLaunchHostFunc(0, cu.CUhostFn(ctypes.cast(function, ctypes.c_void_p).value), 0))
    assert not seen
    checked(cu.cuStreamSynchronize(0))
    with violation("NOT_PERMITTED"):
        checked(seen[0])
