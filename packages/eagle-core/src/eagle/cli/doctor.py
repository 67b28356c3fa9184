"""`eagle doctor`: what is installed, what will run, and how to mend the rest."""

import argparse
import os
import platform
import warnings

import numpy as np

import eagle.plugins
import hawk
from eagle import plugins
from eagle.cli.cache import describe
from hawk.backend import Backend, discovery
from hawk.interpreter import NumPyBackend
from hawk.system.cache import Cache

SUMMARY = (
    "list the plugins, backends, renderers, CPU, threads and cache, and what is wrong with any"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "List the plugins, backends, renderers, CPU, threads and cache. For anything unavailable, "
        "say why and what to install. The status is 1 if a plugin is broken or a kernel cannot run."
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="also hold each available backend to the interpreter's bits, in under a minute",
    )


def run(options: argparse.Namespace) -> int:
    print(
        f"eagle {eagle.__version__}, hawk {hawk.__version__}, NumPy {np.__version__}, "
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
    if options.check:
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


def slowness(backend: Backend) -> str | None:
    """The advice for a backend that runs only for want of a better one."""
    if backend.priority >= 0:
        return None
    return (
        f"only {backend.target!r} is there to run kernels, an interpreter that is far slower than "
        "compiled code; install hawk-host from this project's source"
    )


def _plugins() -> bool:
    with warnings.catch_warnings(action="ignore"):  # the rows say the same
        found = discovery.plugins() + plugins.plugins()
    for plugin in found:
        _row(plugin.name, f"broken: {plugin.problem}" if plugin.problem else str(plugin))
    return not any(plugin.problem for plugin in found)


def _backends() -> bool:
    for offer in discovery.offers():
        backend = offer.backend
        problem = discovery.why_not(offer)
        state = f"unavailable: {problem}" if problem else "ready"
        _row(backend.target, f"{backend.device}, priority {backend.priority}, {state}")
        try:
            details = {} if problem else dict(backend.details())
        except Exception as error:  # a plugin's fault must not end the report
            details = {"no details": str(error)}
        for name, fact in details.items():
            _row("", f"{name}: {fact}")
    return not any(offer.problem for offer in discovery.offers())


def _renderers() -> bool:
    """A missing one is no fault: pictures are optional."""
    for name in dict.fromkeys(["text", *(renderer.name for renderer, _ in plugins.renderers())]):
        problem = plugins.why_not(name)
        _row(name, f"unavailable: {problem}" if problem else "ready")
    return True


def _wrappers() -> bool:
    """A missing one is no fault: each is an extra."""
    for wrapper, _ in plugins.wrappers():
        problem = wrapper.unavailable()
        _row(wrapper.module, f"unavailable: {problem}" if problem else "ready")
    return True


def _machine() -> bool:
    _row("CPU", f"{platform.machine()}, {os.cpu_count()} logical, {platform.system()}")
    _row("cache", describe(Cache()))
    _row("threads", f"{hawk.get_num_threads()} (HAWK_NUM_THREADS changes it)")
    return True


def _check() -> bool:
    x = np.arange(3.0)
    backend = discovery.choose("a NumPy array", None, {"x": x})
    double = hawk.kernel("def double(x: Scalar): return 2 * x")
    is_right = np.array_equal(double(x), 2 * x)
    _row("kernel", f"runs on {backend.target!r}, {'correctly' if is_right else 'but WRONGLY'}")
    if advice := slowness(backend):
        _row("slow", advice)
    return is_right


def _self_test() -> bool:
    from eagle.testing import cases
    from hawk.testing.report import failure

    quick, judge, is_well = [case for case in cases() if case.quick], NumPyBackend.target, True
    for offer in discovery.offers():
        target = offer.backend.target
        if target == judge or discovery.why_not(offer):
            _row(target, "is the judge" if target == judge else "is unavailable, so not tested")
            continue
        problems = {case.name: text for case in quick if (text := failure(case, offer.backend))}
        verdict = f"FAILED {len(problems)} of" if problems else "passed all"
        _row(target, f"{verdict} {len(quick)} cases; 'python -m eagle.testing {target}' has more")
        for name, problem in problems.items():
            _row("", f"{name}: {' '.join(problem.split())}")
        is_well &= not problems
    return is_well


def _row(name: str, text: str) -> None:
    print(f"  {name:<9} {text}", flush=True)
