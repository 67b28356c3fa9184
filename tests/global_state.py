"""A pytest plugin that puts back, after each test, whatever the test changed in its process.

So a test may set the thread count, a variable or a library's option, and need not undo it.
pytest itself does the same for the filters of warnings.
"""

import contextlib
import copy
import functools
import gc
import operator
import os
import random
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pytest

from hawk.backend import discovery
from hawk.system import cache, eviction, threads


class Setting(NamedTuple):
    """A part of the process's state: `read()` gives what `write` takes to bring it back."""

    read: Callable[[], Any]
    write: Callable[[Any], object]
    is_same: Callable[[Any, Any], bool] = operator.eq

    def restore(self, before):
        if not self.is_same(self.read(), before):
            self.write(before)


#: What keeps compiled code between calls. It was made under the settings and patches of its test.
MEMOS = {"eagle.ode.solvers": "solver_for", "eagle.nodes.base": "_compiled"}


@pytest.fixture(autouse=True)
def global_state():
    """It is the first fixture of a test and so the last to end, after `monkeypatch` too."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_same_plugins())
        stack.callback(_clear_memos)
        for setting in settings():
            stack.callback(setting.restore, setting.read())
        yield


def settings() -> Iterator[Setting]:
    """Those of a library count once it is imported, which a test's module does at collection."""
    yield from _of_hawk()
    yield from _of_python()
    yield from _of_the_system()
    yield from _of_numpy()
    for name, settings_of in _LIBRARIES.items():
        if library := sys.modules.get(name):
            yield from settings_of(library)


def _of_hawk():
    # Not `get_num_threads()`: to set what that gave would turn the default into a choice.
    yield Setting(lambda: threads._chosen, threads.set_num_threads)
    yield Setting(threads.within_task.get, threads.within_task.set)
    yield _items_of(cache._unwritten)
    yield _items_of(eviction._allowances)


def _of_python():
    yield Setting(sys.path.copy, functools.partial(operator.setitem, sys.path, slice(None)))
    yield Setting(sys.getrecursionlimit, sys.setrecursionlimit)
    yield Setting(sys.getswitchinterval, sys.setswitchinterval)
    yield Setting(sys.getprofile, sys.setprofile)
    yield Setting(sys.gettrace, sys.settrace)
    yield Setting(threading.getprofile, threading.setprofile)
    yield Setting(threading.gettrace, threading.settrace)
    yield Setting(gc.isenabled, lambda was_enabled: gc.enable() if was_enabled else gc.disable())
    yield Setting(gc.get_threshold, lambda thresholds: gc.set_threshold(*thresholds))
    yield Setting(random.getstate, random.setstate)


def _of_the_system():
    yield _items_of(os.environ)
    yield Setting(_folder, os.chdir)
    yield Setting(_umask, os.umask)
    yield Setting(_handlers, _set_handlers)
    if hasattr(os, "sched_getaffinity"):
        yield Setting(lambda: os.sched_getaffinity(0), lambda cpus: os.sched_setaffinity(0, cpus))


def _of_numpy():
    yield Setting(np.geterr, lambda modes: np.seterr(**modes))
    yield Setting(np.get_printoptions, lambda options: np.set_printoptions(**options))
    yield Setting(np.random.get_state, np.random.set_state, _is_same_numpy_stream)


def _of_jax(jax):
    def write(values):
        now = jax.config.values
        for name, value in values.items():
            if now[name] != value:
                jax.config.update(name, value)

    yield Setting(lambda: dict(jax.config.values), write)


def _of_torch(torch):
    yield Setting(torch.get_default_dtype, torch.set_default_dtype)
    yield Setting(torch.is_grad_enabled, torch.set_grad_enabled)
    yield Setting(torch.is_anomaly_enabled, torch.set_anomaly_enabled)
    yield Setting(torch.get_num_threads, torch.set_num_threads)
    yield Setting(torch.get_rng_state, torch.set_rng_state, torch.equal)


def _of_dask(dask):
    yield _items_of(dask.config.config)._replace(read=lambda: copy.deepcopy(dask.config.config))


def _of_matplotlib(matplotlib):
    def read():
        # Past its own methods, which would choose a backend. That choice is made once, and stays.
        return {key: value for key, value in dict.items(matplotlib.rcParams) if key != "backend"}

    yield Setting(read, matplotlib.rcParams.update)


def _of_mpmath(mpmath):
    yield Setting(lambda: mpmath.mp.prec, functools.partial(setattr, mpmath.mp, "prec"))


_LIBRARIES: dict[str, Callable[[ModuleType], Iterator[Setting]]] = {
    "dask": _of_dask,
    "jax": _of_jax,
    "matplotlib": _of_matplotlib,
    "mpmath": _of_mpmath,
    "torch": _of_torch,
}


def _items_of(mapping) -> Setting:
    def write(items):
        for key in mapping.keys() - items.keys():
            del mapping[key]
        mapping.update(items)

    return Setting(mapping.copy, write)


def _folder():
    """The working folder, or None if a test has deleted the one that it went into."""
    with contextlib.suppress(FileNotFoundError):
        return os.getcwd()


def _umask():
    mask = os.umask(0o077)  # the only way to read it
    os.umask(mask)
    return mask


def _handlers():
    return {number: signal.getsignal(number) for number in signal.valid_signals()}


def _set_handlers(handlers):
    for number, handler in handlers.items():
        # None stands for a handler that C code set, which Python cannot set again.
        if handler is not None and signal.getsignal(number) != handler:
            signal.signal(number, handler)


def _is_same_numpy_stream(one, other):
    return all(map(np.array_equal, one, other))


def _clear_memos():
    for module, name in MEMOS.items():
        if module in sys.modules:
            getattr(sys.modules[module], name).cache_clear()


@contextlib.contextmanager
def _same_plugins():
    """Fails a test that has the plugins loaded anew, since that cannot be undone.

    The plans that modules deploy at collection would keep backends that are no longer on offer.
    """
    registries = [discovery.plugins, discovery.offers]
    if eagles := sys.modules.get("eagle.plugins"):
        registries.append(eagles.plugins)
    before = [registry() for registry in registries]
    yield
    if any(registry() is not found for registry, found in zip(registries, before, strict=True)):
        pytest.fail(
            "this test cleared a registry of plugins; patch in a registry of its own instead, as "
            "`install` does in tests/backends/test_plugins.py"
        )
