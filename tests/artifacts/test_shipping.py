"""Artifacts with the host and eagle: their binaries, other processes, and builds that meet."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import eagle
import hawk
from hawk import Mutable, Param, Scalar, Terminated, Vector
from hawk.artifact import build
from hawk.backend import Backend, discovery
from hawk.ext import DATA_ONLY, KernelKind
from hawk.math import exp, norm, vec


@hawk.kernel
def decay(x: Mutable[Scalar], done: Terminated, rate: Param = 0.5):
    x *= exp(-rate)
    done = x < 0.1


def times(factor, name="f"):
    return hawk.kernel(f"def {name}(x: Scalar): return {factor} * x")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    build(decay, tmp_path / "artifact", targets=("host",))
    return tmp_path / "artifact"


def test_a_family_of_kernels_is_built_loaded_and_run(tmp_path):
    class Orbit(KernelKind, slug="orbit"):
        r: Vector[3]
        v: Vector[3]
        dt: Param
        g: Param
        guard = DATA_ONLY

    class Perturbed(Orbit, slug="perturbed"):
        cd: Scalar

    @Perturbed
    def drag_fall(r, v, dt, g, cd, r_next: Mutable[Vector[3]], v_next: Mutable[Vector[3]]):
        v_next = v + dt * (vec(0.0, 0.0, -g) - cd * norm(v) * v)
        r_next = r + dt * v_next

    assert repr(drag_fall) == "<Kernel drag_fall slots=7>"
    r, v, r_next, v_next = np.zeros((4, 3, 3))
    r[2], v[0], cd = 2.0, 3.0, np.array([0.0, 0.01, 0.05])
    hawk.artifact.build(drag_fall, tmp_path, targets=("host",))
    loaded = hawk.load(tmp_path, "drag_fall")
    hawk.run(loaded, r=r, v=v, dt=0.1, g=9.81, cd=cd, r_next=r_next, v_next=v_next)
    assert str(r_next[0]) == "[0.3    0.2991 0.2955]"


USER = """
import pickle, sys
import numpy as np
import eagle, hawk
from hawk_host.runtime import jit

compiled, translate = [], jit.translate
def counted(text, processor):
    compiled.append("@kernel(" in text)  # the rest is the host's own runtime
    return translate(text, processor)
jit.translate = counted

kernel = pickle.loads(pickle.dumps(hawk.load(sys.argv[1], "decay")))
x = np.array([1.0, 9.0])
eagle.Graph().add(eagle.deploy(kernel, targets=("host",)).bind(x)).build().launch()
answers = [x, hawk.run(kernel, np.ones(2, np.float32)), eagle.simulate(kernel, x, max_steps=99).x]
print(sum(compiled), *(answer.tobytes().hex() for answer in answers))
"""


@pytest.fixture
def use(folder, run_script, tmp_path_factory):
    """Runs the artifact in a process with no source and no cache. Gives the kernels compiled."""

    def use(**environment):
        before = contents(folder)
        cache = str(tmp_path_factory.mktemp("cache"))
        count, *answers = run_script(USER, folder, HAWK_CACHE_DIR=cache, **environment).split()
        x = decay(np.array([1.0, 9.0]))
        expected = [x, decay(np.ones(2, np.float32)), eagle.simulate(decay, x, max_steps=99).x]
        assert answers == [answer.tobytes().hex() for answer in expected]
        assert contents(folder) == before
        return int(count)

    return use


def test_binaries_that_fit_serve_calls_plans_graphs_and_simulate(use):
    assert use() == 0


def test_another_cpu_compiles_the_ir_and_leaves_the_folder_alone(use, folder):
    folder.chmod(0o555)
    try:
        assert use(HAWK_HOST_CPU="generic") == 3
    finally:
        folder.chmod(0o755)


def test_binaries_that_are_damaged_or_missing_are_compiled_again(use, folder):
    whole = contents(folder)
    first, second, third, fourth = folder.glob("*.hawk-bin")
    first.write_bytes(second.read_bytes())
    second.write_bytes(second.read_bytes()[:-1] + b"!")
    os.truncate(third, 10)
    fourth.unlink()
    assert use() == 3
    build(decay, folder)
    assert contents(folder) == whole


def test_an_artifact_is_the_same_whatever_its_process_did_before(folder, tmp_path, run_script):
    (tmp_path / "kernel").write_bytes(pickle.dumps(decay))
    run_script(
        "import hawk, pathlib, pickle\n"
        "hawk.artifact.build(pickle.loads(pathlib.Path('kernel').read_bytes()), 'again')",
        HAWK_CACHE_DIR=str(tmp_path / "empty"),
    )
    assert contents(tmp_path / "again") == contents(folder)


def test_it_runs_when_the_source_is_gone_and_a_fault_keeps_its_place(tmp_path, run_script):
    model = tmp_path / "modèle.py"
    model.write_text(
        "import hawk\n"
        "def half(x):\n"
        "    assert x > 0, 'not positive'\n"
        "    return x / 2\n"
        "@hawk.kernel\n"
        "def f(x: hawk.Scalar): return half(x)\n"
        "hawk.artifact.build(f, 'built')\n"
    )
    subprocess.run([sys.executable, model], cwd=tmp_path, check=True)
    model.unlink()
    (tmp_path / "built").rename(tmp_path / "moved")
    output = run_script("""
        import hawk
        f = hawk.load("moved", "f")
        print(f([3, 5]))
        try:
            f([1, 1, 0])
        except hawk.Fault as fault:
            print(ascii(str(fault)))
    """)
    assert output.startswith("[1.5 2.5]") and r"mod\xe8le.py:3: in sample 2 of 'f'" in output


KILLED = """
import itertools, os, sys
import hawk

def dying(function, calls=itertools.count()):
    return lambda *args: os._exit(9) if next(calls) == int(sys.argv[2]) else function(*args)

kernels = [hawk.kernel(f"def {name}(x: Scalar): return 3 * x") for name in "fg"]
os.replace, os.unlink = dying(os.replace), dying(os.unlink)
hawk.artifact.build(kernels, sys.argv[1], targets=("numpy",))
"""


@pytest.mark.parametrize(("moment", "factor"), [(0, 2), (1, 2), (2, 2), (3, 3), (4, 3)])
def test_a_killed_build_leaves_all_old_kernels_or_all_new(tmp_path, moment, factor):
    kernels = [times(2), times(2, "g")]
    build(kernels, tmp_path, targets=("numpy",))
    before = contents(tmp_path)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(moment)]).returncode == 9
    assert [hawk.load(tmp_path, name)([1]).item() for name in "fg"] == [factor] * 2
    build(kernels, tmp_path, targets=("numpy",))
    assert contents(tmp_path) == before


def test_a_kernel_that_does_not_compile_spoils_nothing(folder):
    before = contents(folder)
    with pytest.raises(hawk.HawkError, match="cannot print"):
        build([times(2, "decay"), hawk.kernel("def f(x: Scalar): print(x)")], folder)
    assert contents(folder) == before


def test_builds_in_several_processes_lose_no_kernel(tmp_path):
    script = (
        "import hawk, sys\n"
        "for k in range(15):\n"
        "    f = hawk.kernel(f'def {sys.argv[2]}{k}(x: Scalar): return {k} * x')\n"
        "    hawk.artifact.build(f, sys.argv[1], targets=('numpy',))\n"
    )
    builds = [subprocess.Popen([sys.executable, "-c", script, tmp_path, name]) for name in "abc"]
    assert [process.wait() for process in builds] == [0] * 3
    loaded = [hawk.load(tmp_path, f"{name}{k}") for name in "abc" for k in range(15)]
    factors = [eagle.deploy(f, targets=("numpy",)).run([1]).item() for f in loaded]
    assert factors == [*range(15)] * 3


def test_loads_during_builds_get_a_whole_kernel(tmp_path):
    kernels, done = [times(2), times(3)], threading.Event()
    build(kernels[0], tmp_path, targets=("numpy",))

    def read():
        texts = set()
        while not done.is_set():
            texts.add(hawk.ir.to_text(hawk.load(tmp_path, "f").program))
        return texts

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            [*pool.map(lambda kernel: build(kernel, tmp_path, ("numpy",)), kernels * 30)]
        finally:
            done.set()
    for reader in readers:
        assert reader.result() <= {hawk.ir.to_text(kernel.program) for kernel in kernels}


def test_a_load_that_a_build_overtakes_starts_again(tmp_path, monkeypatch):
    from hawk.artifact import manifest

    def overtaken(*arguments):
        monkeypatch.undo()
        build(times(3), tmp_path)
        return manifest.opened(*arguments)

    build(times(2), tmp_path)
    monkeypatch.setattr(manifest, "opened", overtaken)
    assert hawk.load(tmp_path, "f")([1]).tolist() == [3]


class Remote(Backend):
    protocol, target, device, priority, has_compiler = 1, "remote", "far", 20, True

    def unavailable(self):
        return "there is no device; install its driver"

    def compile(self, program, cache):
        if not self.has_compiler:
            raise ImportError("no compiler")
        return cache.fetch(hawk.ir.to_text(program), lambda: b"remote code")


def test_a_backend_that_cannot_run_here_is_built_for_when_named(tmp_path, monkeypatch):
    remote, offers = Remote(), discovery.offers()
    monkeypatch.setattr(discovery, "offers", lambda: [offers[0]._replace(backend=remote), *offers])

    def remote_binaries():
        return sum(content.endswith(b"remote code") for content in contents(tmp_path).values())

    build(times(2), tmp_path)
    assert remote_binaries() == 0
    build(times(2), tmp_path, targets=("remote",))
    assert remote_binaries() == 2
    remote.has_compiler = False
    with pytest.raises(RuntimeError, match=r"'remote' cannot compile 'f' here: there is no device"):
        build(times(3), tmp_path, targets=("host", "remote"))
    assert hawk.load(tmp_path, "f")([1]).tolist() == [2]
