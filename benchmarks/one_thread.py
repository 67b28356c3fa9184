"""Holds a process to one thread, and checks that a tool kept to it."""

import os
import time

# Above this much CPU time for each second, a second thread has been at work.
_ONE_THREAD = 1.1


def hold():
    """Must precede the tools' imports, as their pools take their sizes once."""
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    os.environ |= {"JAX_PLATFORMS": "cpu", "PJRT_NPROC": "1", "HAWK_NUM_THREADS": "1"}
    # No flag reaches all of XLA's pools, but no thread can leave this core.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def require(tool, run):
    start, spent = time.perf_counter(), time.process_time()
    while time.perf_counter() < start + 0.2:
        run()
    cores = (time.process_time() - spent) / (time.perf_counter() - start)
    if cores > _ONE_THREAD:
        raise SystemExit(f"{tool} used {cores:.1f} cores, and cannot be held to one here")
