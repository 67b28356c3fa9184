"""`eagle doctor`: says what is installed, what will run, and how to mend the rest."""

import os
import platform
import warnings

import numpy as np

import hawk
from eagle.cli.cache import describe
from eagle.plugins import plugins, renderers, why_not, wrappers
from hawk.backend import Backend, Cache
from hawk.running import discovery


def run(check: bool) -> int:
    """Prints each section, and the self-test with `check`. The status is 1 if any finds a fault.

    A section is a function that prints its rows and tells whether all is well.
    """
    print(
        f"eagle and hawk {hawk.__version__}, NumPy {np.__version__}, "
        f"Python {platform.python_version()}"
    )
    sections = {
        "Plugins": _plugins,
        "Backends": _backends,
        "Renderers": _renderers,
        "Array libraries": _wrappers,
        "Machine": _machine,
        "Check": _check,
    }
    if check:
        sections["Self-test"] = _self_test
    is_well = True
    for title, section in sections.items():
        print(f"\n{title}")
        try:
            is_well &= section()
        except (hawk.HawkError, OSError) as error:
            _row("failed", str(error))
            is_well = False
    return 0 if is_well else 1


def advice_if_slow(backend: Backend) -> str | None:
    """Says what to install if this backend runs only for want of a better one."""
    if backend.priority >= 0:
        return None
    return (
        f"only {backend.target!r} is there to run kernels, an interpreter that is far slower than "
        "compiled code; install hawk-host from this project's source"
    )


def _plugins() -> bool:
    with warnings.catch_warnings(action="ignore"):  # the rows say the same
        found = discovery.plugins() + plugins()
    for plugin in found:
        _row(plugin.name, f"broken: {plugin.problem}" if plugin.problem else str(plugin))
    return not any(plugin.problem for plugin in found)


def _backends() -> bool:
    for offer in discovery.offers():
        backend = offer.backend
        problem = discovery.why_not(offer)
        _row(backend.target, f"{backend.device}, priority {backend.priority}, {_state(problem)}")
        try:
            details = {} if problem else dict(backend.details())
        except Exception as error:  # a plugin's fault must not end the report
            details = {"no details": str(error)}
        for name, fact in details.items():
            _row("", f"{name}: {fact}")
    return not any(offer.problem for offer in discovery.offers())


def _renderers() -> bool:
    """Lists the renderers. A missing one is no fault, since pictures are optional."""
    for name in dict.fromkeys(["text", *(renderer.name for renderer, _ in renderers())]):
        _row(name, _state(why_not(name)))
    return True


def _wrappers() -> bool:
    """Lists the array libraries. A missing one is no fault, since each is an extra."""
    for wrapper, _ in wrappers():
        _row(wrapper.module, _state(wrapper.unavailable()))
    return True


def _machine() -> bool:
    _row("CPU", f"{platform.machine()}, {os.cpu_count()} logical, {platform.system()}")
    _row("cache", describe(Cache().folder))
    _row("threads", f"{hawk.get_num_threads()} (HAWK_NUM_THREADS changes it)")
    return True


def _check() -> bool:
    """Runs a small kernel on the default backend."""
    x = np.arange(3.0)
    backend = discovery.choose("a NumPy array", None, {"x": x})
    double = hawk.kernel("def double(x: Scalar): return 2 * x")
    is_right = np.array_equal(double(x), 2 * x)
    _row("kernel", f"runs on {backend.target!r}, {'correctly' if is_right else 'but WRONGLY'}")
    if advice := advice_if_slow(backend):
        _row("slow", advice)
    return is_right


def _self_test() -> bool:
    """Judges each available backend by the quick cases of the conformance suite."""
    from eagle.testing import cases
    from hawk.testing import JUDGE

    quick, is_well = [case for case in cases() if case.quick], True
    for offer in discovery.offers():
        target = offer.backend.target
        if target == JUDGE or discovery.why_not(offer):
            _row(target, "is the judge" if target == JUDGE else "is unavailable, so not tested")
            continue
        problems = {case.name: text for case in quick if (text := case.failure(offer.backend))}
        verdict = f"FAILED {len(problems)} of" if problems else "passed all"
        _row(target, f"{verdict} {len(quick)} cases; 'python -m eagle.testing {target}' has more")
        for name, problem in problems.items():
            _row("", f"{name}: {' '.join(problem.split())}")
        is_well &= not problems
    return is_well


def _state(problem: str | None) -> str:
    return f"unavailable: {problem}" if problem else "ready"


def _row(name: str, text: str) -> None:
    print(f"  {name:<9} {text}", flush=True)
