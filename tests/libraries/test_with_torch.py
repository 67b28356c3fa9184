"""Tensors in and out, with no copy, and derivatives and transforms through every way to run."""

import array
import gc
import weakref
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from libraries.library_models import (
    BLEND,
    COMPLEX_ARRAYS,
    COMPLEX_WAYS,
    CURVED,
    FLAG,
    GRAVITY,
    KICKS,
    SCALE,
    SMOOTH_WAYS,
    TALLY,
    WAYS,
    dropped,
    events_of,
    first_landings,
    logistic,
    pendulum,
    scale,
    wander,
)
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import eagle
import hawk
from eagle.graph import opaque
from eagle_interop.libraries import TORCH

# torch's own import of its rules for forward mode gives this warning.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")


def tensor(*values, grad=False):
    return torch.tensor(values, dtype=torch.float64, requires_grad=grad)


def varied(arrays, dtype=torch.float64):
    return [torch.tensor(x, dtype=dtype, requires_grad=True) for x in arrays]


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_the_answer_is_tensors_with_numpys_bits(way, grad):
    run, arrays = WAYS[way]
    found = run(*(torch.tensor(x, requires_grad=grad) for x in arrays))
    for ours, expected in zip(found, run(*arrays), strict=True):
        assert ours.requires_grad == grad
        assert torch.equal(ours, torch.from_numpy(expected))


@pytest.mark.parametrize("way", WAYS)
def test_gradcheck(way):
    run, arrays = WAYS[way]
    assert torch.autograd.gradcheck(run, varied(arrays), atol=1e-7, rtol=1e-5)


def test_float32_stays_float32_both_ways():
    run, arrays = WAYS["simulate"]
    narrow, wide = varied(arrays, torch.float32), varied(arrays)
    assert [x.dtype for x in run(*narrow)] == [torch.float32] * 2
    for inputs in (narrow, wide):
        run(*inputs)[0].sum().backward()
    for a, b in zip(narrow, wide, strict=True):
        torch.testing.assert_close(a.grad, b.grad.float(), atol=1e-4, rtol=1e-4)


def test_a_strided_tensor_is_used_where_it_lies():
    x, whole = tensor(1, 2), torch.zeros(2, 2, dtype=torch.float64)
    bound = SCALE.bind(x, 1.0, whole[:, 1])
    x *= 10
    bound.launch()
    assert whole.tolist() == [[0, 10], [0, 20]]


@pytest.mark.parametrize("grad", [False, True])
def test_the_result_is_the_very_tensor_given(grad):
    x, y, r = tensor(1, 2, grad=grad), tensor(5, 5), torch.zeros(2, 2, dtype=torch.float64)
    assert SCALE.run(x, 2.0, y) is y
    assert y.tolist() == [7, 9]
    assert y.requires_grad == grad
    apart = eagle.simulate(wander, x, r, max_steps=3).r
    assert not r.any()
    assert eagle.simulate(wander, x, r, max_steps=3, inplace=True).r is r
    assert torch.equal(r, apart)


def test_a_gradient_flows_through_writes_in_place_and_their_views():
    x, start, a = tensor(1, 2, grad=True), tensor(1, 1, 1, grad=True), tensor(3, grad=True)
    y = 2 * start
    for _ in range(2):
        SCALE.run(x, a[0], y[1:])
    (y * tensor(1, 10, 100)).sum().backward()
    assert [t.grad.tolist() for t in (x, start, a)] == [[60, 600], [2, 20, 200], [420]]


def test_a_gradient_flows_through_a_scatter():
    x, bins = tensor(1, 2, 3, grad=True), tensor(0, 0)
    TALLY.run([1, 0, 1], x, bins)
    (bins**2).sum().backward()
    assert (bins.tolist(), x.grad.tolist()) == ([2, 4], [8, 4, 8])


def test_a_gradient_flows_through_a_resumed_run():
    rate, again = tensor(0.1, 0.2, grad=True), tensor(0.1, 0.2, grad=True)
    half = eagle.simulate(wander, rate, max_steps=2)
    eagle.simulate(wander, rate, max_steps=3, resume=half).r.sum().backward()
    eagle.simulate(wander, again, max_steps=5).r.sum().backward()
    assert again.grad.all()
    torch.testing.assert_close(rate.grad, again.grad)


@pytest.mark.parametrize("y", [np.ones(2), array.array("d", [1, 1])], ids=["numpy", "buffer"])
def test_other_outputs_are_written_in_place_beside_a_gradient(y):
    assert SCALE.run(tensor(1, 2, grad=True), 2.0, y).requires_grad
    assert list(y) == [3, 5]


def test_a_mask_is_written_in_place_beside_a_gradient():
    done = torch.zeros(2, dtype=torch.bool)
    FLAG.run(tensor(-1, 1, grad=True), done)
    assert done.tolist() == [False, True]


def graph_of(node, **options):
    return eagle.Graph().add(node).build(**options)


ALWAYS = eagle.SkipGuard.nonzero(torch.ones(1, dtype=torch.bool))
WRITERS = {
    "call": lambda x, y: lambda: scale(x, 1.0, y),
    "run": lambda x, y: lambda: SCALE.run(x, 1.0, y),
    "simulate": lambda x, y: lambda: eagle.simulate(scale, x, 1.0, y, max_steps=1, inplace=True),
    "bind": lambda x, y: SCALE.bind(x, 1.0, y).launch,
    "rebind": lambda x, y: SCALE.bind(x, 1.0, np.ones(2)).rebind(y=y).launch,
    "graph": lambda x, y: graph_of(SCALE.bind(x, 1.0, y)).launch,
    "recorded": lambda x, y: graph_of(SCALE.bind(x, 1.0, y), record=True).launch,
    "skippable": lambda x, y: eagle.skippable(SCALE.bind(x, 1.0, y), ALWAYS).launch,
    "copy": lambda x, y: eagle.nodes.copy(x, y).launch,
    "fill": lambda x, y: eagle.nodes.fill(y, 2).launch,
    "reduce": lambda x, y: eagle.nodes.reduce(x, y[:1]).launch,
    "scan": lambda x, y: eagle.nodes.scan(x, y).launch,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_in_place_spoils_a_backward_that_needs_the_old_values(writer):
    x, y, weight = tensor(1, 2), tensor(3, 4), tensor(1, 1, grad=True)
    write = WRITERS[writer](x, y)
    of_input, of_output = (weight * x).sum(), (weight * y).sum()
    write()
    of_input.backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        of_output.backward()


def test_a_later_write_to_an_input_cannot_spoil_our_gradient():
    x, a = tensor(1, 2), tensor(3, grad=True)
    y = SCALE.run(x, a[0])
    x.zero_()
    y.sum().backward()
    assert a.grad.item() == 3


LOSERS = {
    "call": lambda w: scale(w, 1.0),
    "call's Param": lambda w: scale([1, 2], w[0]),
    "bind": lambda w: SCALE.bind(w, 1.0, np.ones(2)).launch(),
    "bind's Param": lambda w: SCALE.bind(np.ones(2), w[0], np.ones(2)).launch(),
    "rebind": lambda w: SCALE.bind(np.ones(2), 1.0, np.ones(2)).rebind(a=w[0]).launch(),
    "node": lambda w: eagle.nodes.reduce(w, np.ones(1)).launch(),
    "opaque": lambda w: opaque(list, reads={"w": w}).launch(),
}


@pytest.mark.parametrize("loser", LOSERS)
def test_a_gradient_is_refused_where_it_would_be_lost_but_not_under_no_grad(loser):
    weight = torch.nn.Parameter(tensor(1, 2))
    with pytest.raises(hawk.HawkError, match=r"'[xaw]'\]? requires a gradient.*detach\(\)"):
        LOSERS[loser](weight)
    with torch.no_grad():
        LOSERS[loser](weight)


def test_a_kernel_can_be_an_optimisers_step():
    weight = torch.nn.Parameter(tensor(1, 2))
    with torch.no_grad():
        scale([10, 20], -0.5, weight)
        assert SCALE.run([1, 1], 1.0, weight) is weight
    assert (weight.tolist(), weight._version, weight.is_leaf) == ([-3, -7], 2, True)
    with torch.inference_mode():
        assert SCALE.run(tensor(1, 2), 2.0, tensor(0, 0)).tolist() == [2, 4]


def test_what_has_no_gradient_is_refused_by_name_before_any_write():
    x, y = tensor(1, 2, grad=True), tensor(0, 0, grad=True)
    for leaf in (y, y[:]):
        with pytest.raises(ValueError, match=r"'y' is written in place, but is a leaf.*clone"):
            SCALE.run(x, 1.0, leaf)
    with pytest.raises(ValueError, match="'y' is written in place, but holds int64"):
        SCALE.run(x, 1.0, torch.zeros(2, dtype=torch.int64))
    with pytest.raises(TypeError, match=r"'rtol' has no gradient; pass its detach"):
        eagle.ode.solve(pendulum, (0, 1), [1, 0], (1.0,), rtol=x)
    with pytest.raises(hawk.HawkError, match=r"'v' is a list that holds arrays of torch.*stack"):
        BLEND.run([1, 2], [x, x], 1.0, [1], [1, 2], 0)
    assert not y.any()


def test_a_kernel_itself_refuses_what_it_would_lose():
    with forward_ad.dual_level(), pytest.raises(hawk.HawkError, match="'x' has a tangent"):
        scale(forward_ad.make_dual(tensor(1, 2), tensor(1, 1)), 1.0)
    for transform in (torch.func.jacrev, torch.func.vmap):
        with pytest.raises(hawk.HawkError, match=r"'x' belongs to a transform of torch\.func"):
            transform(lambda x: scale(x, 1.0))(torch.ones(2, 2))
    with pytest.raises(hawk.HawkError, match=r"'x' is being traced by torch.*plan\.run"):
        make_fx(lambda x: scale(x, 1.0))(torch.ones(2))


def test_what_a_transform_cannot_do_is_refused():
    with pytest.raises(ValueError, match="cannot write 'y'; pass a tensor"):
        torch.func.vmap(lambda x: SCALE.run(x, 1.0, np.zeros(2)))(torch.ones(3, 2))
    with pytest.raises(ValueError, match=r"events\[0\] has no keep"):
        torch.func.vmap(lambda g: dropped(g, KICKS, keep=None).y_final)(torch.ones(3, 2))


def test_events_and_schedules_pass_through_autograd_and_vmap():
    inputs = varied([GRAVITY, KICKS])
    solution, expected = dropped(*inputs, keep=None), dropped(GRAVITY, KICKS, keep=None)
    for found, wanted in zip(events_of(solution), events_of(expected), strict=True):
        torch.testing.assert_close(found, torch.tensor(wanted), rtol=0, atol=0, equal_nan=True)
    landings = solution.t_events[0][0], first_landings(*inputs)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), inputs) for x in landings))

    stacks = [torch.stack([x, 0.9 * x]).detach() for x in inputs]
    mapped = torch.func.vmap(lambda *given: dropped(*given).t_events)(*stacks)
    torch.testing.assert_close(mapped[0][:, 0], torch.func.vmap(first_landings)(*stacks))
    assert mapped[1].shape == (2, 2, 3)


@pytest.mark.parametrize("name", CURVED)
def test_a_solve_has_tangents_and_second_derivatives(name):
    *functions, point = CURVED[name]
    for transform in "jacfwd", "hessian", "create_graph":
        found, expected = (TRANSFORMS[transform](f)(tensor(*point)) for f in functions)
        torch.testing.assert_close(found, expected, rtol=2e-5, atol=1e-7)


@pytest.mark.parametrize("way", SMOOTH_WAYS)
def test_gradcheck_in_both_modes_and_to_the_second_order(way):
    run, arrays = SMOOTH_WAYS[way]
    options = {"atol": 1e-7, "rtol": 1e-5, "fast_mode": way != "scatter"}
    assert torch.autograd.gradcheck(run, varied(arrays), check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(run, varied(arrays), check_fwd_over_rev=True, **options)


def ours(p):
    return (eagle.simulate(logistic, p[0], p[1:], max_steps=3).x ** 2).sum()


def theirs(p):
    x = p[1:]
    for _ in range(3):
        x = p[0] * x * (1 - x)
    return (x**2).sum()


func = torch.func
TRANSFORMS = {
    "grad": func.grad,
    "jacrev": func.jacrev,
    "jacfwd": func.jacfwd,
    "hessian": func.hessian,
    "jacrev twice": lambda f: func.jacrev(func.jacrev(f)),
    "jacrev of jacfwd": lambda f: func.jacrev(func.jacfwd(f)),
    "jacfwd twice": lambda f: func.jacfwd(func.jacfwd(f)),
    "third": lambda f: func.jacfwd(func.hessian(f)),
    "jacfwd thrice": lambda f: func.jacfwd(func.jacfwd(func.jacfwd(f))),
    "vmap": lambda f: lambda p: func.vmap(f, 1)(torch.stack([p, p / 2], 1)),
    "vmap of grad": lambda f: lambda p: func.vmap(func.grad(f))(torch.stack([p, p / 2])),
    "grad of vmap": lambda f: func.grad(lambda p: func.vmap(f)(torch.stack([p, p / 2])).sum()),
    "create_graph": lambda f: lambda p: torch.autograd.functional.hessian(f, p),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_gives_what_it_does_of_torchs_own_code(name):
    p = tensor(2.5, 0.2, 0.4)
    torch.testing.assert_close(TRANSFORMS[name](ours)(p), TRANSFORMS[name](theirs)(p))


@pytest.mark.parametrize("way", WAYS)
def test_jacrev_and_vmap_of_every_argument(way):
    run, arrays = WAYS[way]
    inputs = tuple(map(torch.tensor, arrays))
    found = func.jacrev(run, tuple(range(len(inputs))))(*inputs)
    torch.testing.assert_close(found, torch.autograd.functional.jacobian(run, inputs))
    mapped = func.vmap(run)(*(torch.stack([x * 1.1, x]) for x in inputs))
    assert all(torch.equal(a[1], b) for a, b in zip(mapped, run(*inputs), strict=True))


def test_a_second_derivative_through_a_write_in_place():
    def grown(x):
        return eagle.deploy(logistic).run(3.0, x.clone()).sum()

    for hessian in func.hessian(grown), partial(torch.autograd.functional.hessian, grown):
        assert hessian(tensor(1, 2)).tolist() == [[-6, 0], [0, -6]]


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
@pytest.mark.parametrize("function", [ours, func.grad(ours)], ids=["run", "grad"])
def test_make_fx_has_an_opaque_operation_that_follows_its_inputs(function, mode):
    traced, p = make_fx(function, tracing_mode=mode)(tensor(2, 0.1, 0.3)), tensor(2.5, 0.2, 0.4)
    assert "eagle.run" in traced.code
    assert torch.equal(traced(p), function(p))


def test_a_trace_writes_in_place_and_has_a_gradient():
    def twice(x, y):
        SCALE.run(x * x, 2.0, y)
        return y * 1

    traced, x, y = make_fx(twice)(tensor(1, 2), tensor(0, 0)), tensor(3, 4, grad=True), tensor(1, 1)
    traced(x, y).sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([19, 33], [12, 16])


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # the tracer reads it at any break
@pytest.mark.parametrize("way", WAYS)
def test_compile_breaks_its_graph_at_a_run_and_traces_none_of_our_code(way):
    run, arrays = WAYS[way]
    torch._dynamo.reset()
    compiled = torch.compile(lambda *given: run(*(2 * x for x in given))[0].sum(), backend="eager")
    for factor in 0.5, 0.6:
        one, other = (varied([factor * x for x in arrays]) for _ in range(2))
        compiled(*one).backward()
        run(*(2 * x for x in other))[0].sum().backward()
        assert torch.equal(one[0].grad, other[0].grad)
    files = {
        Path(code().co_filename) for code in torch._dynamo.convert_frame.input_codes.seen if code()
    }
    assert Path(__file__) in files
    # The entry itself, and the attribute of the result that the function reads afterwards.
    assert {file.name for file in files if "packages" in file.parts} <= {"tracers.py", "results.py"}


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (torch.ones(2, dtype=torch.bfloat16), "holds torch.bfloat16"),
        (torch.ones(2, dtype=torch.complex128), "holds complex numbers"),
        (torch.ones(2).to_sparse(), "is a sparse"),
        (torch.ones(2, dtype=torch.complex128).conj().imag, "is a sparse or a negated view"),
        (torch.ones(2, device="meta"), "is a Tensor on a device that no backend"),
    ],
    ids=["bfloat16", "complex", "sparse", "negated", "meta"],
)
def test_an_unfit_tensor_is_refused_by_name(x, words):
    for run in (scale, SCALE.run):
        with pytest.raises(hawk.HawkError, match=f"scale: 'x' {words}"):
            run(x, 1.0)


def test_the_record_goes_with_the_result_and_needs_no_collector():
    gc.disable()
    try:
        rate = tensor(0.1, 0.2, grad=True)
        result = eagle.simulate(wander, rate, max_steps=3, record=True)
        result.r.sum().backward()
        expected = eagle.diff.reverse(result.record, {"r": np.ones((2, 2))})["rate"]
        assert rate.grad.tolist() == expected.tolist()
        held = [weakref.ref(x) for x in (result.record, result.r, rate)]
        del result, rate
        assert [ref() for ref in held] == [None] * 3
    finally:
        gc.enable()


def test_asking_about_streams_and_graphs_does_not_start_cuda():
    assert TORCH.stream(0) is None
    assert TORCH.graph(object()) is None
    with TORCH.recording(1, 0) as keeper:
        assert keeper is None
    assert not torch.cuda.is_initialized()


def test_torch_has_what_is_used_on_a_gpu():
    from inspect import signature

    cuda = torch.cuda
    signature(cuda.current_stream).bind(0)
    signature(cuda.device).bind(0)
    signature(cuda.MemPool.__init__).bind("self")
    signature(cuda.use_mem_pool).bind("pool", 0)
    signature(cuda.stream).bind("stream")
    assert [*signature(cuda.ExternalStream.__new__).parameters][1:3] == ["stream_ptr", "device"]
    assert "keep_graph" in signature(cuda.CUDAGraph.__new__).parameters
    assert callable(cuda.CUDAGraph.raw_cuda_graph)
    assert callable(cuda.Stream.__cuda_stream__)
    assert issubclass(torch.OutOfMemoryError, RuntimeError)
    for dtype in hawk.arrays.transfers.TYPES:
        assert torch.empty(0, dtype=getattr(torch, dtype.name)).numpy().dtype == dtype


def test_one_number_has_no_say_in_the_precision():
    wide = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    y = SCALE.run(wide, 3.0, torch.ones(2))
    y.sum().backward()
    assert (y.dtype, wide.grad.dtype, wide.grad.item()) == (torch.float32, torch.float64, 6)
    assert SCALE.run(torch.tensor(1.0), 0.1, samples=1).tolist() == [0.1]


MOVES = {
    "shared": lambda y: y.share_memory_(),
    "resized": lambda y: y.resize_(10),
    "replaced": lambda y: setattr(y, "data", torch.zeros(1 << 18, dtype=torch.float64)),
    "set": lambda y: y.set_(),
}


@pytest.mark.parametrize("move", MOVES)
def test_a_bound_tensor_that_has_moved_is_refused(move):
    y = torch.zeros(1 << 18, dtype=torch.float64)
    bound = SCALE.bind(1.0, 2.0, y)
    graphs = [eagle.Graph().add(step).launch() for step in (eagle.nodes.fill(y, 1), bound)]
    MOVES[move](y)
    for launched in (bound, *graphs):
        with pytest.raises(ValueError, match=r"'(y|out)' has been moved"):
            launched.launch()


def test_a_run_in_place_with_gradients_spends_the_earlier_result():
    a = torch.tensor(2.0, requires_grad=True)
    first = eagle.simulate(SCALE, torch.ones(2), a, max_steps=1)
    second = eagle.simulate(SCALE, torch.ones(2), a, resume=first, max_steps=1, inplace=True)
    with pytest.raises(ValueError, match="inplace=True has written"):
        eagle.simulate(SCALE, torch.ones(2), a, resume=first, max_steps=1)
    assert eagle.simulate(SCALE, torch.ones(2), a, resume=second, max_steps=1).y.tolist() == [6, 6]


def test_a_wrapper_around_a_tensor_that_moves_is_noticed():
    import xarray as xr

    double = eagle.deploy(hawk.kernel("def double(x: Scalar): return 2 * x"))
    for wrap in (torch.Tensor.numpy, xr.DataArray, lambda t: xr.DataArray(t.numpy())):
        tensor = torch.ones(100_000, dtype=torch.float64)
        bound = double.bind(view := wrap(tensor))
        tensor.share_memory_()
        for _ in range(2):
            with pytest.raises(ValueError, match="bind the array of torch itself"):
                bound.launch()
            bound.rebind(x=view)
        assert bound.rebind(x=tensor).launch()[0] == 2


def test_a_trace_has_the_derivatives_of_its_function_in_every_mode():
    traced, p = make_fx(ours)(tensor(2, 0.1, 0.3)), tensor(2.5, 0.2, 0.4)
    for transform in func.jacfwd, func.hessian:
        torch.testing.assert_close(transform(traced)(p), transform(ours)(p))
    with forward_ad.dual_level():
        dot = forward_ad.unpack_dual(traced(forward_ad.make_dual(p, p))).tangent
    torch.testing.assert_close(dot, func.grad(ours)(p) @ p)


def cubed(x):
    return SCALE.run(x, 1.0) * eagle.deploy(logistic).run(1.0, x.clone())


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:`torch.jit.trace")
def test_the_older_tracer_does_not_freeze_the_result():
    traced = torch.jit.trace(cubed, (tensor(1, 2),))
    assert traced(tensor(3, 4)).tolist() == [-18, -48]


def test_a_tangent_flows_through_a_plain_backward():
    with forward_ad.dual_level():
        x = forward_ad.make_dual(tensor(1, 2, grad=True), tensor(1, 1))
        (slope,) = torch.autograd.grad(cubed(x).sum(), x)
        assert forward_ad.unpack_dual(slope).tangent.tolist() == [-4, -10]


@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr")
def test_vectorized_jacobians_and_linearize():
    functional, x = torch.autograd.functional, tensor(1, 2)
    assert functional.jacobian(cubed, x, vectorize=True).tolist() == [[-1, 0], [0, -8]]
    hessian = functional.hessian(lambda x: cubed(x).sum(), x, vectorize=True)
    assert hessian.tolist() == [[-4, 0], [0, -10]]
    assert func.linearize(cubed, x)[1](x).tolist() == [-1, -16]


@pytest.mark.parametrize("way", COMPLEX_WAYS)
def test_complex_tensors_have_torchs_derivatives(way):
    run, tensors = COMPLEX_WAYS[way], [torch.tensor(x, requires_grad=True) for x in COMPLEX_ARRAYS]
    np.testing.assert_array_equal(run(*tensors).detach(), run(*COMPLEX_ARRAYS))
    assert torch.autograd.gradcheck(run, tensors, check_forward_ad=True)
    with torch.no_grad():
        assert torch.equal(
            run(tensors[0].conj(), *tensors[1:]),
            run(tensors[0].conj().resolve_conj(), *tensors[1:]),
        )


def test_a_complex_tensor_is_written_in_place():
    start = torch.tensor([1 + 2j], requires_grad=True)
    turn = eagle.deploy(hawk.kernel("def turn(z: Mutable[Complex]): z *= 1j"))
    turn.run(z := start.clone())
    z.real.sum().backward()
    assert z.item() == -2 + 1j and start.grad.item() == -1j
