"""Warp's arrays as planes, and Warp's kernels as nodes."""

import inspect

import numpy as np
import pytest
import warp as wp
from libraries.library_models import SCALE, WAYS, pendulum, scale, wander
from numpy.testing import assert_array_equal

import eagle
import hawk
from eagle.graph import child, opaque
from eagle_interop.libraries import WARP
from hawk import Index, Matrix, Mutable, Param, Scalar, Series, Table, Vector


@wp.kernel
def damp(y: wp.array(dtype=wp.float64), u: wp.array(dtype=wp.float64)):
    i = wp.tid()
    u[i] = wp.sin(y[i]) * wp.exp(-y[i])


@hawk.kernel
def square(x: Scalar, y: Mutable[Scalar]):
    y = x * x


@hawk.kernel
def shift(u: Scalar, z: Mutable[Scalar]):
    z = u + 1


@hawk.kernel
def turn(m: Matrix[3, 3], v: Mutable[Vector[3]]):
    v = m @ v


@hawk.kernel
def look(i: Index, t: Table[Vector[3]], s: Series[Vector[3]], a: Param, b: Param[Matrix[2, 3]]):
    return a * (b @ (t[i] + s[i])), i + 1


SQUARE, SHIFT, TURN, LOOK = eagle.deploy([square, shift, turn, look])


def warped(values, dtype=wp.float64, **options):
    return wp.array(values, dtype=dtype, device="cpu", **options)


def counting(*shape):
    return np.arange(np.prod(shape), dtype=float).reshape(shape)


@pytest.mark.parametrize("planes", [np.array, warped], ids=["numpy", "warp"])
def test_a_warp_kernel_runs_between_ours_and_its_tape_gives_the_gradient(planes):
    start = np.linspace(0.1, 2, 1000)
    x, y, u, z = planes(start), *(planes(0 * start) for _ in range(3))
    theirs = [warped(np.asarray(plane), copy=False) for plane in (y, u)]

    def rule(primals, cotangents):
        given = warped(primals["y"], requires_grad=True)
        made = wp.zeros_like(given)
        with wp.Tape() as tape:
            wp.launch(damp, len(start), [given], [made], device="cpu")
        tape.backward(grads={made: warped(cotangents["u"])})
        return {"y": given.grad if planes is warped else given.grad.numpy()}

    node = opaque(
        lambda: wp.launch(damp, len(start), theirs, device="cpu"),
        reads={"y": y},
        writes={"u": u},
        name="damp",
    )
    graph = eagle.Graph().add(SQUARE.bind(x=x, y=y)).add_node(node).add(SHIFT.bind(u=u, z=z))
    graph.build(record=True).launch()
    s = start**2
    assert np.abs(np.asarray(z) - (np.sin(s) * np.exp(-s) + 1)).max() < 1e-15
    found = eagle.diff.reverse(graph.record, {"z": planes(0 * s + 1)}, vjps={"damp": rule})
    assert np.abs(found["x"] - (np.cos(s) - np.sin(s)) * np.exp(-s) * 2 * start).max() < 1e-15


def test_a_captured_graph_is_refused_on_the_cpu():
    y, u = warped([1, 2]), warped([0, 0])
    wp.launch(damp, 2, [y, u], device="cpu")
    with wp.ScopedCapture("cpu") as capture:
        wp.launch(damp, 2, [y, u], device="cpu")
        with pytest.raises(hawk.HawkError, match="'x' is used inside a capture of Warp"):
            SQUARE.run(y, u)
    assert WARP.graph(capture.graph) is None
    with pytest.raises(hawk.HawkError, match="opaque"):
        eagle.Graph().add_node(child(capture.graph, reads={"y": y}, writes={"u": u})).build()


@pytest.mark.parametrize("way", WAYS)
def test_the_answer_is_warps_with_numpys_bits(way):
    run, arrays = WAYS[way]
    found = run(*(warped(x) if x.ndim else wp.float64(x) for x in arrays))
    for ours, expected in zip(found, run(*arrays), strict=True):
        assert isinstance(ours, wp.array)
        assert_array_equal(ours.numpy(), expected, strict=True)


def test_an_array_is_used_where_it_lies_and_is_the_result():
    x, whole = warped([1, 2], wp.float32), warped([0, 0, 0, 0], wp.float32)
    y = whole[::2]
    assert SCALE.run(x, 2.0, y) is y
    bound = SCALE.bind(x, 1.0, y)
    x.fill_(10)
    bound.launch()
    assert whole.numpy().tolist() == [12, 0, 14, 0]
    assert SCALE.run(warped([]), 1.0).shape == (0,)


RUNS = {
    "call": turn,
    "run": TURN.run,
    "bind": lambda m, v: TURN.bind(m, v).launch(),
    "graph": lambda m, v: eagle.Graph().add(TURN.bind(m, v)).build().launch(),
    "simulate": lambda m, v: eagle.simulate(turn, m, v, max_steps=1, inplace=True),
}


@pytest.mark.parametrize("n", [1, 3, 5])
@pytest.mark.parametrize("run", RUNS)
def test_arrays_of_vectors_and_matrices_are_planes(run, n):
    m, start = counting(n, 3, 3), counting(n, 3)
    v = warped(start, wp.vec3d)
    RUNS[run](warped(m, wp.mat33d), v)
    assert_array_equal(v.numpy(), np.einsum("nij,nj->ni", m, start))


def test_arrays_of_vectors_are_tables_and_series_and_values_are_params():
    i, t, s, b = np.array([2, 0, 1]), counting(3, 3), counting(3, 3, 3) ** 2, counting(2, 3)
    matrix = wp.types.matrix((2, 3), wp.float64)(*b.flat)
    found, after = LOOK.run(
        warped(i, wp.int32), warped(t, wp.vec3d), warped(s, wp.vec3d), wp.float32(2), matrix
    )
    assert wp.types.types_equal(found.dtype, wp.vec2d)
    assert_array_equal(found.numpy(), 2 * (t[i] + s[i, range(3)]) @ b.T)
    assert (after.dtype, after.numpy().tolist()) == (wp.int64, [3, 1, 2])


def test_values_are_shared_planes_and_rebind_as_params():
    assert turn(wp.mat33d(*range(9)), counting(3, 1)).tolist() == [[5], [14], [23]]
    pick = hawk.kernel("def pick(v: Param[Vector[3]], i: Param[Index]): return v[0] * i")
    bound = eagle.deploy(pick).bind(wp.vec3(2, 0, 0), wp.int32(3), samples=1)
    assert bound.launch() == 6
    assert bound.rebind(v=wp.vec3d(5, 0, 0)).launch() == 15


def test_final_vectors_come_back_as_vectors_and_frames_as_numbers():
    start = counting(2, 2) / 4
    r, options = warped(start, wp.vec2d), {"max_steps": 1, "save_every": 1}
    ours, expected = (eagle.simulate(wander, 0.1, x, **options) for x in (r, start.T))
    assert_array_equal(r.numpy(), start)
    assert wp.types.types_equal(ours.r.dtype, wp.vec2d)
    assert_array_equal(ours.r.numpy(), expected.r.T)
    assert_array_equal(ours.saved["r"].numpy(), expected.saved["r"])
    assert repr(ours) == repr(expected)
    ours, expected = (eagle.simulate(wander, 0.1, max_steps=2, resume=x) for x in (ours, expected))
    assert_array_equal(ours.r.numpy(), expected.r.T)

    ours, expected = (
        eagle.ode.solve(pendulum, (0, 1), y0, (1.0,), t_eval=[0.5, 1]) for y0 in (r, start.T)
    )
    assert_array_equal(ours.y_final.numpy(), expected.y_final.T)
    assert_array_equal(ours.y.numpy(), expected.y)


def test_nodes_take_arrays_of_vectors_and_find_their_edges():
    v, w, total = warped(counting(4, 3), wp.vec3d), wp.zeros(4, wp.vec3d, "cpu"), warped([0])
    graph = (
        eagle.Graph()
        .add(eagle.nodes.copy(v, w))
        .add(TURN.bind(2 * np.eye(3)[..., None].repeat(4, -1), w))
    )
    graph.add(eagle.nodes.reduce(w.view(wp.float64)[:, 1], total)).build().launch()
    assert_array_equal(w.numpy(), 2 * counting(4, 3))
    assert total.numpy() == 2 * (1 + 4 + 7 + 10)
    assert {(edge[0], edge[1]) for edge in graph.edges()} == {(0, 1), (1, 2)}
    rows = np.zeros((3, 4))
    eagle.nodes.copy(v, rows).launch()
    assert_array_equal(rows, counting(4, 3).T)


@wp.struct
class Pair:
    a: float
    b: float


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: wp.zeros(4, wp.quatd, "cpu"), "holds Warp's quaternions"),
        (lambda: wp.zeros(4, wp.transformd, "cpu"), "holds Warp's quaternions"),
        (lambda: wp.quat_identity(), "holds Warp's quaternions"),
        (lambda: wp.zeros(4, wp.bfloat16, "cpu"), "holds bfloat16"),
        (lambda: wp.zeros(4, Pair, "cpu"), r"holds \[.*data"),
        (lambda: warped([1, 2])[warped([1], wp.int32)], r"is not plain memory.*contiguous"),
        (lambda: wp.zeros(3, wp.vec3d, "cpu"), r"has elements of the shape \(3,\), but is"),
    ],
    ids=["quaternions", "transforms", "quaternion", "bfloat16", "struct", "indexed", "vectors"],
)
def test_an_unfit_array_is_refused_by_name(make, words):
    for run in (turn, TURN.run):
        with pytest.raises(hawk.HawkError, match=f"turn: 'm' {words}"):
            run(make(), np.zeros((3, 4)))


def test_a_tape_does_not_silently_miss_our_launch():
    x = warped([1, 2], requires_grad=True)
    assert SCALE.run(x, 2.0).numpy().tolist() == [2, 4]
    bound = SCALE.bind(x, 2.0, warped([0, 0]))
    graph = eagle.Graph().add(bound).build()
    for run in (lambda: scale(x, 2.0), graph.launch, bound.limit(np.array([1])).launch):
        with wp.Tape(), pytest.raises(hawk.HawkError, match=r"'x' requires a gradient.*wp\.Tape"):
            run()


@pytest.mark.parametrize("how", ["run", "bound before", "bound inside"])
def test_a_plan_replaces_a_launch_on_a_tape(how):
    x, y, u, z = (warped(start, requires_grad=True) for start in ([1, 2], *[[0, 0]] * 3))
    bound = SQUARE.bind(x, y)
    with wp.Tape() as tape:
        bound = SQUARE.bind(x, y) if how == "bound inside" else bound
        assert (SQUARE.run(x, y) if how == "run" else bound.launch()) is y
    tape.backward(grads={y: warped([1, 1])})
    assert x.grad.numpy().tolist() == [2, 4]
    tape.zero()
    assert not x.grad.numpy().any()

    with wp.Tape() as tape:
        bound.launch()
        wp.launch(damp, 2, [y], [u], device="cpu")
        SQUARE.run(u, z)
    tape.backward(grads={z: warped([1, 1])})
    start, s = np.array([1, 2]), np.array([1, 4])
    expected = 2 * np.sin(s) * (np.cos(s) - np.sin(s)) * np.exp(-2 * s) * 2 * start
    np.testing.assert_allclose(x.grad.numpy(), expected)


def test_a_tape_follows_each_launch_of_a_bound_kernel_that_works_in_place():
    step = hawk.kernel("""
def step(gains: Table[Scalar], r: Mutable[Vector[3]]):
    r *= gains[step_index()] * r[0]
    return r[2]
""")
    gains = warped([2, 3], requires_grad=True)
    r = wp.array([[1, 2, 3]], wp.vec3d, device="cpu", requires_grad=True)
    bound = eagle.deploy(step).bind(gains, r)
    with wp.Tape() as tape:
        first, last = bound.launch(), bound.launch()
    assert (first.numpy().tolist(), last.numpy().tolist()) == ([6], [36])
    tape.backward(last)  # it is gains[0]**2 * gains[1] * r[0]**3 * r[2]
    assert (gains.grad.numpy().tolist(), r.grad.numpy().tolist()) == ([36, 12], [[108, 0, 12]])


def test_a_tape_records_a_simulation():
    x = warped([1, 2], requires_grad=True)
    with wp.Tape() as tape:
        result = eagle.simulate(scale, x, 2.0, max_steps=3)
    tape.backward(grads={result.y: warped([1, 10])})
    assert x.grad.numpy().tolist() == [6, 60] and result.record is None


def test_asking_about_streams_and_captures_does_not_start_warp(run_script):
    run_script("""
        import warp
        from eagle_interop.libraries import WARP
        assert WARP.stream(0) is None and not WARP.is_capturing(0) and WARP.graph(0) is None
        with WARP.recording(1, 0) as keeper:
            assert keeper is None
        assert warp._src.context.runtime is None
    """)


def test_warp_has_what_is_used_on_a_gpu():
    from eagle_interop.libraries import _warp_runtime

    device = wp.get_device("cpu")
    assert _warp_runtime().cuda_devices == wp.get_cuda_devices()
    assert WARP.stream(99) is None
    assert (device.ordinal, device.has_context, device.is_capturing) == (-1, False, False)
    assert isinstance(type(device).stream, property)
    assert wp.Stream.__new__(wp.Stream).cuda_stream is None
    assert 'kwargs["cuda_stream"]' in inspect.getsource(wp.Stream.__init__)
    assert wp.Graph(device).graph is None
    inspect.signature(wp.ScopedStream).bind("stream", sync_enter=False)
    inspect.signature(wp.ScopedCapture).bind(stream=1, force_module_load=False, external=True)
    for dtype in hawk.arrays.transfers.TYPES:
        assert wp.empty((2, 3), wp.dtype_from_numpy(dtype), device="cpu").numpy().dtype == dtype
    with pytest.raises(RuntimeError, match="Failed to allocate"):
        wp.empty((1 << 30, 1 << 27), wp.uint8, device="cpu")


@pytest.mark.parametrize("kind", [wp.vec2d, wp.vec2f])
def test_new_vectors_have_the_type_that_warp_names(kind):
    result = eagle.simulate(wander, 0.1, wp.zeros(4, kind, device="cpu"), max_steps=1)
    assert result.r.dtype is kind


def test_a_tape_takes_arrays_of_vectors():
    turn = eagle.deploy(hawk.kernel("def turn(r: Vector[2]): return vec(r[1], 3 * r[0])"))
    r = wp.array([[1, 2], [3, 4]], wp.vec2d, device="cpu", requires_grad=True)
    with wp.Tape() as tape:
        turned = turn.run(r)
    tape.backward(grads={turned: wp.ones_like(turned)})
    assert r.grad.numpy().tolist() == [[3, 1], [3, 1]]
