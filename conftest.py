"""What holds for every test."""

import gc
import os
import signal
import subprocess
import sys
import tempfile
import textwrap

import pytest

pytest_plugins = ["global_state"]

# test_libraries.py gives each of these a process. Named on the command line, one runs here.
collect_ignore_glob = ["tests/libraries/test_with_*.py"]
# These need a real GPU, and libraries that were built for one.
ON_GPU = bool(os.environ.get("TEST_ON_GPU"))
collect_ignore = [] if ON_GPU else ["tests/gpu"]


def pytest_runtest_setup(item):
    if ON_GPU and item.get_closest_marker("pretended"):
        pytest.skip("it needs the stand-in driver")


def pytest_configure(config):
    if not (_has_chosen_tests(config.option) or config.option.markexpr):
        config.option.markexpr = "not slow"
    # A shell starts a background job with Ctrl-C ignored, and endless work would then not end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Set before collection, when a module may already compile. Child processes inherit it.
    folder = tempfile.TemporaryDirectory(prefix="hawk-tests-", ignore_cleanup_errors=True)
    warp_folder = tempfile.TemporaryDirectory(prefix="warp-tests-", ignore_cleanup_errors=True)
    environment = pytest.MonkeyPatch()
    environment.delenv("HAWK_CACHE_SIZE", raising=False)
    environment.delenv("HAWK_DUMP", raising=False)
    # Tests start hundreds of interpreters, and each would compile our source again.
    environment.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    environment.setenv("HAWK_CACHE_DIR", folder.name)
    environment.setenv("WARP_CACHE_PATH", warp_folder.name)
    environment.setenv("JAX_PLATFORMS", "cuda,cpu" if ON_GPU else "cpu")
    environment.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # other tests share the GPU
    config.add_cleanup(warp_folder.cleanup)
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(environment.undo)


def pytest_collection_finish():
    # What the modules made lives to the end, and every full collection would go through it.
    gc.collect()
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Sets xdist's defaults, which pytest would refuse in `addopts` where there is no xdist."""
    option = config.option
    if config.pluginmanager.hasplugin("xdist") and not hasattr(config, "workerinput"):
        # The whole suite is worth a process for each core. Chosen tests run in this one.
        if option.numprocesses is None and not _has_chosen_tests(option):
            option.numprocesses, option.maxprocesses = "auto", option.maxprocesses or 4
        if option.numprocesses and option.dist == "no":
            option.dist = "loadfile"  # the tests of a file share its compiled kernels
    return (yield)


def _has_chosen_tests(option):
    return bool(option.file_or_dir or option.keyword)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    """CI installs all that the tests need, so a skip there would only hide a gap."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture
def run_script(tmp_path):
    """Runs source text as a script in a new interpreter, which must succeed. Gives its output."""

    def run(source, *arguments, **environment):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source), encoding="utf-8")
        done = subprocess.run(
            [sys.executable, script, *arguments],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
