"""Tensors on a GPU: answers, derivatives, and what torch keeps outside its graphs."""

import gc

import numpy as np
import pytest
import torch
from libraries.library_models import SMOOTH_WAYS, WAYS

import eagle
from eagle.graph import child, opaque

# torch's own import of its rules for forward mode gives this warning.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")


def varied(arrays, device="cuda"):
    return [torch.tensor(x, device=device, requires_grad=True) for x in arrays]


@pytest.mark.parametrize("way", WAYS)
def test_answers_and_gradients_stay_on_the_gpu_with_the_hosts_values(way):
    def results(device):
        outputs = run(*(inputs := varied(arrays, device)))
        return *outputs, *torch.autograd.grad(outputs, inputs, [*map(torch.ones_like, outputs)])

    run, arrays = WAYS[way]
    for found, expected in zip(results("cuda"), results("cpu"), strict=True):
        assert found.is_cuda
        torch.testing.assert_close(found.cpu(), expected, rtol=1e-14, atol=0)


@pytest.mark.parametrize("transform", [torch.func.jacfwd, torch.func.jacrev, torch.func.hessian])
@pytest.mark.parametrize("way", SMOOTH_WAYS)
def test_transforms_give_what_they_give_on_the_host(way, transform):
    def derived(device):
        return transform(lambda *x: run(*x)[0].sum())(*varied(arrays, device))

    run, arrays = SMOOTH_WAYS[way]
    torch.testing.assert_close(derived("cuda").cpu(), derived("cpu"), rtol=1e-13, atol=1e-15)


def test_backward_runs_on_the_stream_of_its_forward():
    run, arrays = WAYS["simulate"]
    near = varied(arrays, "cpu")
    (3 * run(*near)[0]).sum().backward()
    with torch.cuda.Stream():
        far = varied(arrays)
        for _ in range(2):
            far[0].grad, loss = None, (3 * run(*far)[0]).sum()
            torch.cuda._sleep(50_000_000)
            loss.backward()
        assert torch.equal(far[0].grad.cpu(), near[0].grad)


def test_the_temporaries_of_a_captured_backward_are_the_graphs():
    x, slope = torch.ones(2, 10_000_000, dtype=torch.float64, device="cuda")

    def work():
        leaf = x.detach().requires_grad_()
        slope.copy_(torch.autograd.grad((leaf * leaf * leaf).sum(), leaf)[0])

    graph = eagle.Graph().add(opaque(work, {"x": x}, {"slope": slope})).build()
    gc.collect()
    torch.cuda.empty_cache()
    bystanders = [torch.zeros_like(x) for _ in range(16)]
    graph.launch()
    assert (slope == 3).all() and not any(one.any() for one in bystanders)


def test_what_torch_remembers_of_a_capture_stays_usable_after_its_graph():
    x, streams = torch.zeros(3, device="cuda"), []

    def work():
        streams.append(torch.cuda.current_stream())
        x.add_(1)

    opaque(work, writes={"x": x}).launch()
    gc.collect()
    with streams[0]:
        assert (x + 1).tolist() == [2] * 3


@pytest.mark.parametrize("draw", ["default", "own generator", "attention"])
def test_a_child_that_draws_is_refused_and_the_remedy_draws_afresh(draw):
    x, theirs = torch.zeros(1, 1, 64, 64, device="cuda"), torch.cuda.CUDAGraph(keep_graph=True)
    own, q = torch.Generator("cuda"), torch.rand_like(x).half()
    theirs.register_generator_state(own)
    attend = torch.nn.functional.scaled_dot_product_attention
    work = {
        "default": x.normal_,
        "own generator": lambda: x.normal_(generator=own),
        "attention": lambda: x.copy_(attend(q, q, q, dropout_p=0.5)),
    }[draw]
    work()
    with torch.cuda.graph(theirs):
        work()
    before = x.clone()
    with pytest.raises(ValueError, match=r"random numbers.*opaque\(graph.replay.*eager=True"):
        child(theirs, writes={"x": x}).launch()
    assert torch.equal(x, before)

    node = opaque(theirs.replay, writes={"x": x}, eager=True)
    assert len({node.launch() and x.sum().item() for _ in range(3)}) == 3


def test_a_child_that_does_not_draw_runs_only_when_launched_and_still_replays():
    x, theirs = torch.zeros(3, device="cuda"), torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(theirs):
        x.copy_(x + 1)
    graph = eagle.Graph().add(child(theirs, writes={"x": x})).build()
    assert not x.any()
    graph.launch(times=2), theirs.replay()
    assert np.array_equal(x.cpu(), [3] * 3)


def test_a_captured_opaque_that_draws_is_refused():
    x = torch.zeros(3, device="cuda")
    with pytest.raises(RuntimeError) as raised:
        opaque(x.normal_, writes={"x": x}).launch()
    assert raised.match("eager=True") and x.normal_().all()
