"""The suite's own setup: no test sees what another changed, and xdist is optional."""

import importlib.util
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

#: An expression, and a statement that changes its value.
CHANGES = [
    ("hawk.system.threads._chosen", "hawk.set_num_threads(hawk.get_num_threads())"),
    ("hawk.system.threads.within_task.get()", "hawk.system.threads.within_task.set(1)"),
    (
        "len(hawk.system.cache._unwritten)",
        "hawk.system.cache.Cache(__file__).fetch('key', lambda: b'code')",
    ),
    ("solver_for.cache_info().currsize", "eagle.ode.solve(decay, (0, 1), [1], targets=('numpy',))"),
    ("os.environ.get('NEW')", "os.environ['NEW'] = '1'"),
    ("os.environ.get('HAWK_CACHE_DIR')", "del os.environ['HAWK_CACHE_DIR']"),
    ("os.getcwd()", "os.chdir('..')"),
    ("[*sys.path]", "sys.path.insert(0, 'elsewhere')"),
    ("sys.getrecursionlimit()", "sys.setrecursionlimit(4321)"),
    ("sys.getswitchinterval()", "sys.setswitchinterval(0.25)"),
    ("sys.getprofile()", "sys.setprofile(lambda *event: None)"),
    ("gc.isenabled()", "gc.disable()"),
    ("gc.get_threshold()", "gc.set_threshold(4321)"),
    ("random.getstate()", "random.random()"),
    ("signal.getsignal(signal.SIGINT)", "signal.signal(signal.SIGINT, signal.SIG_IGN)"),
    ("[*warnings.filters]", "warnings.simplefilter('ignore', UserWarning)"),
    ("np.geterr()", "np.seterr(all='raise')"),
    ("np.get_printoptions()", "np.set_printoptions(precision=2, formatter={'int': hex})"),
    ("np.random.get_state()[2]", "np.random.random()"),
    ("mpmath.mp.prec", "mpmath.mp.dps = 99"),
    ("matplotlib.rcParams['font.size']", "matplotlib.rcParams['font.size'] = 99"),
    ("dask.config.get('array.chunk-size')", "dask.config.set({'array.chunk-size': '1kB'})"),
    ("jax.config.jax_enable_x64", "jax.config.update('jax_enable_x64', True)"),
    ("torch.get_default_dtype()", "torch.set_default_dtype(torch.float64)"),
    ("torch.is_grad_enabled()", "torch.set_grad_enabled(False)"),
    ("torch.get_rng_state().tolist()", "torch.manual_seed(4321)"),
]


@pytest.fixture
def run_pytest(tmp_path):
    """Runs tests from source text, in a tree that has our settings and nothing else."""
    (tmp_path / "tests").mkdir()
    for name in ("conftest.py", "pyproject.toml", "tests/global_state.py"):
        shutil.copy(ROOT / name, tmp_path / name)

    def run(source, *options, **environment):
        (tmp_path / "tests/test_trial.py").write_text(textwrap.dedent(source))
        ours = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        command = [sys.executable, "-m", "pytest", *options]
        done = subprocess.run(
            command, cwd=tmp_path, env=ours | environment, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    return run


@pytest.mark.slow
def test_what_a_test_changes_is_put_back(run_pytest):
    source = f"""
        import gc, os, random, signal, sys, warnings
        import dask, jax, matplotlib, mpmath, numpy as np, pytest, torch
        import eagle, hawk
        from eagle.ode.solvers import solver_for

        def decay(t, y):
            return -y

        FIRST = {{}}

        @pytest.mark.parametrize("attempt", [1, 2])
        @pytest.mark.parametrize(("read", "change"), {CHANGES})
        def test_it(read, change, attempt):
            assert FIRST.setdefault(read, eval(read)) == eval(read)
            exec(change)
            assert FIRST[read] != eval(read)
    """
    output = run_pytest(source, "tests")
    assert f"= {2 * len(CHANGES)} passed in" in output, output


def test_a_test_that_reloads_the_plugins_is_told_so(run_pytest):
    source = """
        from hawk.backend import discovery

        def test_it():
            discovery.offers.cache_clear()
    """
    assert "this test cleared a registry of plugins" in run_pytest(source, "tests")


@pytest.mark.parametrize(
    ("options", "environment"),
    [(["-p", "no:xdist"], {}), ([], {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})],
    ids=["turned off", "never found"],
)
def test_the_suite_runs_without_xdist(run_pytest, options, environment):
    output = run_pytest("def test_it(): pass", *options, **environment)
    assert "= 1 passed in" in output, output


@pytest.mark.skipif(not importlib.util.find_spec("xdist"), reason="xdist is not installed")
@pytest.mark.parametrize(
    ("options", "workers"), [([], "2"), (["tests"], None), (["-n0"], None), (["-n1", "tests"], "1")]
)
@pytest.mark.slow
def test_only_the_whole_suite_takes_more_processes_unasked(run_pytest, options, workers):
    source = f"""
        import os

        def test_it():
            assert os.environ.get("PYTEST_XDIST_WORKER_COUNT") == {workers!r}
    """
    output = run_pytest(source, "-v", *options, PYTEST_XDIST_AUTO_NUM_WORKERS="2")
    assert "= 1 passed in" in output, output
    assert ("LoadFileScheduling" in output) == bool(workers)


@pytest.mark.parametrize(
    ("options", "summary"),
    [
        ([], "1 passed, 1 deselected"),
        (["tests"], "2 passed"),
        (["-m", "slow or not slow"], "2 passed"),
    ],
)
def test_only_a_bare_run_leaves_out_slow_tests(run_pytest, options, summary):
    source = """
        import pytest

        def test_quick(): pass

        @pytest.mark.slow
        def test_long(): pass
    """
    output = run_pytest(source, "-p", "no:xdist", *options)
    assert f"= {summary} in" in output, output
