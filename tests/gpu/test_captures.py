"""The streams, captures and graphs of the real CuPy and torch."""

import contextlib
import gc
import re
import runpy
from pathlib import Path

import cupy as cp
import numpy as np
import pytest
import torch

import eagle
import hawk
from eagle import Graph, SkipGuard, repeat_while, skippable
from eagle.graph import child, opaque

SCALE = eagle.deploy(hawk.kernel("def scale(x: Scalar, a: Param, y: Mutable[Scalar]): y = a * x"))
COUNT_DOWN = eagle.deploy(hawk.kernel("def count_down(left: Mutable[Index]): left -= 1"))
WARY = eagle.deploy(hawk.kernel("def wary(x: Scalar): assert x >= 0"))
X = np.arange(6.0)


class CuPy:
    array = staticmethod(cp.asarray)

    def stream(self):
        return cp.cuda.Stream(non_blocking=True)

    def dawdle(self):
        spin = "for (long long t = clock64(); clock64() - t < 50000000;);"
        cp.RawKernel(f'extern "C" __global__ void f() {{ {spin} }}', "f")((1,), (1,), ())

    @contextlib.contextmanager
    def capturing(self):
        with self.stream() as stream:
            stream.begin_capture()
            try:
                yield
            finally:
                self.graph = stream.end_capture()


class Torch:
    def array(self, values):
        return torch.tensor(np.asarray(values), device="cuda")

    def stream(self):
        return torch.cuda.Stream()

    def dawdle(self):
        torch.cuda._sleep(50_000_000)

    def capturing(self):
        self.graph = torch.cuda.CUDAGraph(keep_graph=True)
        return torch.cuda.graph(self.graph)


@pytest.fixture(params=[CuPy, Torch])
def library(request):
    return request.param()


def test_the_python_of_the_gpu_page_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "gpu.md").read_text("utf-8")
    script = tmp_path / "page.py"
    script.write_text("\n".join(re.findall(r"^```py\n(.*?)^```", page, re.M | re.S)))
    assert runpy.run_path(str(script))["seen"] == [[8, 18]]


@pytest.mark.parametrize("is_default", [False, True])
@pytest.mark.parametrize("way", ["run", "bound", "graph"])
def test_a_launch_is_behind_the_current_stream(library, way, is_default):
    x, y = library.array(X), library.array(X)
    bound = SCALE.bind(x, 2.0, y)
    launch = {"run": lambda: SCALE.run(x, 2.0, y), "bound": bound.launch}
    launch = launch.get(way, Graph().add(bound).launch)
    with contextlib.nullcontext() if is_default else library.stream():
        for i in range(1, 4):
            library.dawdle()
            x += 1
            launch()
            assert y.tolist() == (2 * (X + i)).tolist()


@pytest.mark.parametrize("way", ["graph", "build", "bound", "call", "simulate", "node"])
def test_a_launch_inside_a_capture_is_refused_and_spoils_nothing(library, way):
    x, y = library.array(X), library.array(X)
    bound = SCALE.bind(x, 2.0, y)
    launch = {
        "graph": Graph().add(bound).build().launch,
        "build": Graph().add(bound).build,
        "bound": bound.launch,
        "call": lambda: SCALE.run(x, 2.0),
        "simulate": lambda: eagle.simulate(SCALE, x, 2.0, max_steps=1),
        "node": eagle.nodes.fill(y, 1).launch,
    }[way]
    with library.capturing():
        x += 1
        with pytest.raises(RuntimeError, match=r"inside a stream capture.*eagle\.graph\.child"):
            launch()
    child(library.graph, writes={"x": x}).launch()
    assert x.tolist() == (X + 1).tolist() and y.tolist() == X.tolist()
    launch()


def test_a_capture_on_a_blocking_stream_is_seen_though_it_is_not_current():
    x, stream = cp.asarray(X), cp.cuda.Stream()
    bound = SCALE.bind(x, 2.0, x)
    stream.begin_capture(cp.cuda.runtime.streamCaptureModeGlobal)
    with pytest.raises(RuntimeError, match=r"eagle\.graph\.child"):
        bound.launch()
    stream.end_capture()
    assert bound.launch().tolist() == (2 * X).tolist()


@pytest.mark.parametrize("may_fault", [False, True])
@pytest.mark.parametrize("tier", ["child", "capture", "stream", "eager"])
def test_their_work_repeats_in_nested_conditionals(library, loops, tier, may_fault):
    x, left, flag = library.array(X), library.array([3]), library.array([1])
    stream = library.stream()

    def work():
        with stream if tier == "stream" else contextlib.nullcontext():
            x[:] = (x + 1) * 1  # with temporaries, and a copy

    if tier == "child":
        with library.capturing():
            work()
        node = child(library.graph, writes={"x": x})
    else:
        options = {"stream": stream if tier == "stream" else None, "eager": tier == "eager"}
        node = opaque(work, writes={"x": x}, **options)
    double = SCALE.bind(x, 2.0, x)
    body = [skippable(node, SkipGuard.nonzero(flag)), double, COUNT_DOWN.bind(left)]
    graph = Graph().add(repeat_while(body, SkipGuard.nonzero(left), 9))
    if may_fault:
        graph.add(WARY.bind(x))
    assert graph.launch() and x.tolist() == (8 * X + 14).tolist()
    assert graph.launch() and x.tolist() == (8 * X + 14).tolist()
    left += 1
    double.rebind(a=-0.0)
    assert graph.launch() and x.tolist() == [0] * 6


@pytest.mark.parametrize("how", ["raises", "copies", "waits"])
def test_a_failed_capture_says_what_to_do_and_leaves_all_usable(library, how):
    x = library.array(X)
    wait = torch.cuda.synchronize if isinstance(library, Torch) else cp.cuda.Device().synchronize
    misdeed = {"raises": lambda: 1 / 0, "copies": x.tolist, "waits": wait}[how]

    def work():
        x[:] = x + 1

    with pytest.raises(hawk.HawkError) as raised:
        opaque(lambda: (work(), misdeed()), writes={"x": x}, name="bad").launch()
    assert raised.match("eager=True") and raised.match("'bad'")
    opaque(work, writes={"x": x}).launch()
    assert (x + 1).tolist() == (X + 2).tolist()


def test_the_temporaries_of_a_captured_opaque_are_nobody_elses(library):
    x = library.array(np.ones(1_000_000))

    def work():
        x[:] = (x + 1) * (x + 2)

    graph = Graph().add(opaque(work, writes={"x": x})).build()
    gc.collect()
    cp.get_default_memory_pool().free_all_blocks(), torch.cuda.empty_cache()
    bystanders = [library.array(np.zeros(1_000_000)) for _ in range(8)]
    graph.launch(times=2)
    assert (x == 56).all() and not any(one.any() for one in bystanders)


def test_a_graph_may_go_while_another_is_captured(library):
    x = library.array(X)

    def work():
        x[:] = x + 1
        older.clear()

    older = []
    for _ in range(3):
        older.append(Graph().add(opaque(work, writes={"x": x})).launch())
    assert x.tolist() == (X + 3).tolist()


def test_a_graph_may_go_during_its_owners_capture(library):
    x = library.array(X)

    def work():
        x[:] = x + 1

    older = [Graph().add(opaque(work, writes={"x": x})).launch()]
    with library.capturing():
        work()
        older.clear()
        gc.collect()
    child(library.graph, writes={"x": x}).launch()
    assert x.tolist() == (X + 2).tolist()


def test_the_temporaries_of_torch_go_with_their_graph():
    def reserved():
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.memory_reserved()

    x = torch.zeros(50_000_000, device="cuda")
    before, graph = reserved(), Graph().add(opaque(lambda: x.copy_(x + 1), writes={"x": x}))
    assert graph.launch() and reserved() >= before + x.nbytes
    del graph
    assert reserved() <= before


def test_an_output_that_is_left_out_is_made_by_the_library(library):
    x = library.array(X)
    for y in SCALE.run(x, 2.0), SCALE.bind(x, 2.0).launch():
        assert type(y) is type(x) and y.tolist() == (2 * X).tolist()


def test_parallel_products_of_matrices_keep_apart():
    """CuPy refuses cuBLAS inside a capture."""
    a = Torch().array(np.ones((32, 200_000)))
    outs = [a @ a.T for _ in range(4)]

    def product(i):
        return opaque(lambda: outs[i].copy_((i * a) @ a.T), {"a": a}, {"out": outs[i]})

    Graph().add_group([product(i) for i in range(4)]).launch(times=20)
    assert all((out == 200_000 * i).all() for i, out in enumerate(outs))
