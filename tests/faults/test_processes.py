"""Signals, threads, child processes, and the cache that processes share."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Terminated
from hawk.backend import Cache
from hawk_host.runtime import team

# What each script starts with. Sample i of `count` takes goal[i] steps, and `spin` that many turns.
PRELUDE = """
        import json, os, signal, sys, threading, time
        import numpy as np
        import eagle, hawk

        count = hawk.kernel('''
        def count(goal: Index, k: Mutable[Index], x: Mutable[Scalar], done: Terminated):
            k += 1
            x = 0.5 * x + 1
            done = k == goal
        ''')
        spin = hawk.kernel('''
        def spin(goal: Index, k: Mutable[Index], x: Mutable[Scalar]):
            while k != goal:
                k += 1
                x = 0.5 * x + 1
        ''')
        GOALS = np.arange(20_000) % 200 + 1

        def works(model=count):
            return np.array_equal(eagle.simulate(model, GOALS, max_steps=999).k, GOALS)
"""


def script(body):
    return "if True:" + PRELUDE + body


@pytest.mark.parametrize(("target", "threads"), [("host", "1"), ("host", "3"), ("numpy", "1")])
def test_ctrl_c_stops_any_run_and_all_works_afterwards(run_script, target, threads):
    source = script("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        count, spin = eagle.deploy([count, spin], targets=(sys.argv[1],))
        goals = np.full(1000, 5)
        bound = spin.bind(goals, k := np.zeros(1000, int), np.zeros(1000))
        n = 200_000
        runs = {
            "one endless sample": lambda: eagle.simulate(count, goals[-1:], max_steps=2**70).k,
            "one among many": lambda: eagle.simulate(count, goals, max_steps=2**70).k,
            "all endless": lambda: eagle.simulate(count, goals[-1], samples=n, max_steps=2**70).k,
            "one endless step": lambda: eagle.simulate(spin, goals, max_steps=1).k,
            "a call": lambda: spin.run(goals)["k"],
            "a launch": lambda: (k.fill(0), bound.launch()["k"])[1],
        }
        stopped = []
        for name, run in runs.items():
            run()
            goals[-1] = -1
            try:
                threading.Timer(0.15, os.kill, [os.getpid(), signal.SIGINT]).start()
                run()
            except KeyboardInterrupt:
                stopped.append(name)
            goals[-1] = 5
            assert (run() == 5).all(), name
        print(stopped == [*runs])
    """)
    assert run_script(source, target, HAWK_NUM_THREADS=threads) == "True\n"


def test_an_endless_run_holds_up_no_other_thread_and_no_exit(run_script):
    source = script("""
        assert works()
        def endless():
            eagle.simulate(count, -1, samples=1000, max_steps=2**70)
        threading.Thread(target=endless, daemon=True).start()
        time.sleep(0.1)
        print(works())
    """)
    assert run_script(source, HAWK_NUM_THREADS="2") == "True\n"


def test_ctrl_c_stops_an_endless_reverse_or_ready_made_node_and_both_work_afterwards(run_script):
    source = script("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, sums, total = np.ones(300_000), np.zeros(300_000), np.zeros(1)
        graph = eagle.Graph().add(eagle.nodes.scan(x, sums)).add(eagle.nodes.reduce(x, total))
        keep = hawk.kernel("def keep(n: Index, x: Mutable[Scalar]):\\n for _ in range(n): x *= x")
        record = eagle.simulate(keep, [2], [1.0], max_steps=1, record=True).record

        def add_up(endless):
            graph.launch(2**62 if endless else 1)
            return [sums[-1], total[0]]

        def reverse(endless):
            record._checked.arrays["n"] = np.array([2**62 if endless else 2])  # as if it had run
            return eagle.diff.reverse(record, {"x": [1.0]})["x"].tolist()

        for run in (add_up, reverse):
            before = run(False)
            try:
                threading.Timer(0.15, os.kill, [os.getpid(), signal.SIGINT]).start()
                run(True)
            except KeyboardInterrupt:
                print(*before, run(False) == before)
    """)
    assert run_script(source, HAWK_NUM_THREADS="2") == "300000.0 300000.0 True\n4.0 True\n"


@pytest.mark.parametrize("in_graph", [False, True], ids=["alone", "in a graph"])
def test_ctrl_c_tells_of_a_fault_that_an_endless_sample_was_hiding(monkeypatch, in_graph):
    @hawk.kernel
    def spin(goal: Index, k: Mutable[Index]):
        while k != goal:
            assert goal != 7
            k += 1

    goals = np.full(10_000, 3)
    goals[[5, -1]] = 7, -1
    bound, wait = eagle.deploy(spin).bind(goals, np.zeros_like(goals)), team.Worker.wait
    graph = eagle.Graph().add(bound).build()
    control = graph._built.control if in_graph else bound._binding.job.arguments.control

    def interrupt_after_a_fault(worker, seconds):
        if control.first_fault() and not control.cancel:
            raise KeyboardInterrupt
        return wait(worker, seconds)

    monkeypatch.setattr(team.Worker, "wait", interrupt_after_a_fault)
    with pytest.raises(KeyboardInterrupt, match=r"already failed.*in sample 5 of 'spin'"):
        (graph if in_graph else bound).launch()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the system has no fork")
def test_a_process_exits_cleanly_while_its_daemon_threads_are_at_work(run_script):
    source = script("""
        import itertools
        numbers, x = itertools.count(), np.zeros(len(GOALS))
        bound = eagle.deploy(spin).bind(-GOALS, np.zeros_like(GOALS), x)
        works_at = [
            bound.launch,
            eagle.Graph().add(bound).add(int).build().launch,
            works,
            lambda: hawk.kernel(f"def f(x: Scalar): return exp(x + {next(numbers)})")([1.0]),
        ]
        def keep_at(work):
            while True:
                work()

        works(), works_at[-1]()
        for delay in (0.02, 0.05, 0.08, 0.11):
            if not os.fork():
                signal.alarm(60)
                for work in works_at:
                    threading.Thread(target=keep_at, args=[work], daemon=True).start()
                sys.exit(time.sleep(delay))
            print(os.wait()[1], flush=True)
    """)
    assert run_script(source, HAWK_NUM_THREADS="2").split() == ["0"] * 4


def test_many_threads_share_everything_from_its_first_use(run_script):
    source = script("""
        from concurrent.futures import ThreadPoolExecutor

        sys.setswitchinterval(1e-4)
        plan = eagle.deploy(hawk.kernel("def square(x: Scalar): return x * x"))
        add = eagle.deploy(hawk.kernel("def add(k: Mutable[Index]): k += 1"))
        alone, in_graph, launched = np.zeros(99, int), np.zeros(99, int), []
        shared, start = {}, threading.Barrier(8)

        def decay(t, y):
            return -y

        def launch_graph(x):
            graph = eagle.Graph().add(add.bind(in_graph)).add(lambda: launched.append(1))
            try:
                shared.setdefault("graph", graph).launch()
            except hawk.errors.Busy:
                pass

        def reverse(x):
            run = eagle.simulate(count, 3, x=np.ones(4), max_steps=9, record=True)
            record = shared.setdefault("record", run.record)
            assert (eagle.diff.reverse(record, {"x": x})["x"] == x / 8).all()

        def solve(x):
            end = eagle.ode.solve(decay, (0, 1), x[None], rtol=1e-9).y_final
            np.testing.assert_allclose(end[0], x / np.e, rtol=1e-6)

        jobs = [
            lambda x: np.testing.assert_array_equal(plan.run(x), x * x),
            lambda x: shared.setdefault("bound", add.bind(alone)).launch(),
            *(launch_graph, reverse, solve),
        ]

        def work(thread):
            start.wait()
            for turn in range(100):
                jobs[(thread // 2 + turn) % 5](np.arange(1.0, 5) + 100 * thread + turn)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
        print(set(alone.tolist()), set(in_graph.tolist()) == {len(launched)}, bool(launched))
    """)
    assert run_script(source, HAWK_NUM_THREADS="3") == "{160} True True\n"


def test_the_bar_moves_while_a_run_goes_on(run_script):
    source = script("""
        class Watcher:
            def write(self, text):
                if any(f" {done}/20000" in text for done in range(10_000, 20_000)):
                    print("moved", flush=True)
                    os._exit(0)
            def flush(self):
                pass
        sys.stderr = Watcher()
        GOALS[-1] = -1
        threading.Timer(30, os._exit, [1]).start()
        eagle.simulate(count, GOALS, max_steps=2**70, progress=True)
    """)
    assert run_script(source, HAWK_NUM_THREADS="2") == "moved\n"


def test_threads_compile_and_run_one_kernel_at_once():
    @hawk.kernel
    def count(goal: Index, k: Mutable[Index], done: Terminated):
        k += 1
        done = k >= goal

    def work(seed):
        goals = np.random.default_rng(seed).integers(1, 300, 10_000)
        called = count(goals, goals.copy())
        return np.array_equal(eagle.simulate(count, goals, max_steps=999).k + 1, called)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(36)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the system has no fork")
def test_a_child_of_fork_launches_and_compiles(run_script):
    source = script("""
        bound = eagle.deploy(spin).bind(GOALS, k := np.zeros_like(GOALS), np.zeros(len(GOALS)))
        bound.launch()

        def in_child():
            if pid := os.fork():
                return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            signal.alarm(20)
            k.fill(0)
            new = hawk.kernel("def new(x: Scalar): return x + 1")
            is_well = works() and (bound.launch()["k"] == GOALS).all() and new([1])[0] == 2
            os._exit(0 if is_well else 1)

        print(works(), in_child(), works())

        # Now while another thread is in the middle of that very bound plan's launch.
        k[0] = 2
        threading.Thread(target=bound.launch, daemon=True).start()
        time.sleep(0.2)
        print(in_child())
    """)
    assert run_script(source, HAWK_NUM_THREADS="3").split() == ["True", "0", "True", "0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the system has no fork")
def test_a_child_forked_during_a_graphs_launch_launches_it(run_script):
    source = script("""
        # So many samples that the two kernels are fused, which the child must do again.
        x, go = np.zeros(200_000), np.ones(1, int)
        graph, add = eagle.Graph(), eagle.deploy(hawk.kernel("def add(x: Mutable[Scalar]): x += 1"))
        guard = eagle.SkipGuard.nonzero(go)
        graph.add(eagle.repeat_while(eagle.nodes.fill(np.zeros(1), 1), guard, 2**62))
        graph.add(add.bind(x)).add(add.bind(x)).build()
        threading.Thread(target=graph.launch, daemon=True).start()
        time.sleep(0.2)
        if not (child := os.fork()):
            go[0] = 0
            graph.launch()
            os._exit(int(x.sum() / len(x)))
        (killer := threading.Timer(30, os.kill, [child, signal.SIGKILL])).start()
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        killer.cancel()
    """)
    assert run_script(source, HAWK_NUM_THREADS="2") == "2\n"


def test_kernels_plans_results_and_faults_cross_to_a_spawned_process(run_script):
    source = script("""
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        if __name__ == "__main__":
            assert works()
            divide = hawk.kernel("def divide(d: Index): return 6 // d")
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                plan = eagle.deploy(count, targets=("host",), scalar_type="float32")
                result = pool.submit(eagle.simulate, plan, GOALS, max_steps=999).result()
                fault = pool.submit(divide, [1, 0]).exception()
            print((result.k == GOALS).all(), result.x.dtype, type(fault).__name__, fault.sample)
    """)
    assert run_script(source).split() == ["True", "float32", "DivisionFault", "1"]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="threads are counted in /proc")
def test_the_team_has_the_size_asked_for_and_sleeps_when_idle(run_script):
    source = script("""
        def threads():
            return set(os.listdir("/proc/self/task"))
        def state(thread):
            return open(f"/proc/self/task/{thread}/stat").read().rpartition(")")[2].split()[0]
        def soon(condition):
            return any(condition() or time.sleep(0.02) for _ in range(1000))

        others = threads()
        for size in (5, 5, 2):
            hawk.set_num_threads(size)
            assert works()
            # The calling thread may be one of the team.
            assert soon(lambda: len(threads() - others) in (size - 1, size)), size
            assert soon(lambda: {state(thread) for thread in threads() - others} == {"S"})
        print("asleep")
    """)
    assert run_script(source) == "asleep\n"


def test_six_processes_fill_one_cache(tmp_path):
    environment = {**os.environ, "HAWK_CACHE_DIR": str(tmp_path / "cache")}
    source = script("        print(flush=True), input(), print(works())")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    children = [
        subprocess.Popen([sys.executable, "-c", source], env=environment, **pipes) for _ in range(6)
    ]
    for child in children:
        child.stdout.readline()
    for child in children:  # all are ready, so they compile at the same moment
        print(file=child.stdin, flush=True)
    assert [child.communicate(timeout=300)[0] for child in children] == ["True\n"] * 6
    assert {path.suffix for path in (tmp_path / "cache").iterdir()} == {".hawk"}


def test_machine_code_is_reused_and_rebuilt_if_damaged(run_script, tmp_path):
    cache = Cache(tmp_path / "cache")

    def run(folder=cache.folder):
        assert run_script(script("        print(works())"), HAWK_CACHE_DIR=str(folder)) == "True\n"
        return {path: (path.stat().st_ino, path.read_bytes()) for path in cache.entries()}

    first = run()
    assert first and run() == first
    for damage in (lambda entry: entry[: len(entry) // 2], lambda entry: bytes(len(entry))):
        for path, (_, entry) in first.items():
            path.write_bytes(damage(entry))
        assert [entry for _, entry in run().values()] == [entry for _, entry in first.values()]
    run(folder=next(iter(first)) / "under a file")


def test_cache_dir_takes_the_kernels_code(tmp_path):
    kernel = hawk.kernel("def odd(x: Mutable[Scalar]): x += 0.8125")
    plan = eagle.deploy(kernel, targets=("host",), cache_dir=tmp_path)
    deployed = len(Cache(tmp_path).entries())
    assert eagle.simulate(plan, [0], max_steps=2).x.tolist() == [1.625]
    assert 0 < deployed < len(Cache(tmp_path).entries())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_machine_code_is_freed_only_under_the_lock_that_fork_takes(monkeypatch):
    import llvmlite.binding as llvm

    from hawk.codegen.compiler import lock

    held, dispose = [], llvm.ExecutionEngine._dispose
    monkeypatch.setattr(
        llvm.ExecutionEngine, "_dispose", lambda e: held.append(lock._is_owned()) or dispose(e)
    )
    for i in range(3):
        assert hawk.kernel(f"def f(x: Scalar): return x + {i}")([1.0])[0] == 1 + i
        gc.collect()
    assert len(held) >= 2 and all(held)
