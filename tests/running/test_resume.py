"""`resume`: a run in parts has the bits of an unbroken one, or is refused."""

import numpy as np
import pytest

import eagle
import hawk
from eagle import SimResult
from hawk import Index, Mutable, Scalar, Series, Table, Terminated, Vector
from hawk.math import rng, step_index


@hawk.kernel
def wander(drift: Scalar, r: Mutable[Vector[2]], out: Terminated):
    random = rng(7)
    r[0] += drift + random.normal()
    r[1] += random.uniform(-1, 1) * step_index()
    out = abs(r[0]) > 3


@hawk.kernel
def note(r: Vector[2], trail: Mutable[Series[Scalar]], visits: Mutable[Table[Index]]):
    trail[step_index() % len(trail)] += r[0] * rng(7).random()
    visits[step_index() % len(visits)] += 1


@hawk.kernel
def decay(rate: Scalar, x: Mutable[Scalar]):
    x *= rate


RATES = np.array([0.9, 0.8, 0.7])


def bits(result):
    arrays = result.state | {"finished": result.finished, "steps": result.sample_steps}
    return {name: (array.dtype, array.shape, array.tobytes()) for name, array in arrays.items()}


@pytest.mark.parametrize(
    ("target", "dtype"), [("host", np.float64), ("host", np.float32), ("numpy", np.float64)]
)
def test_parts_have_the_bits_of_one_random_run(target, dtype, tmp_path):
    model, drift = [wander, note], np.linspace(-0.2, 0.2, 37, dtype=dtype)
    start = {"trail": np.zeros((4, 37), dtype), "visits": np.zeros(5, int), "first_sample": 1000}
    whole = eagle.simulate(model, drift=drift, **start, max_steps=14, save_every=1)
    assert 0 < whole.finished.sum() < 37 and whole.sample_steps.min() < 5

    plans = eagle.deploy(model, targets=(target,))
    part, made = eagle.simulate(plans, drift=drift, **start, max_steps=0, save_every=1), 0
    for steps in (5, 0, 1, 8):
        if steps != 1:
            part.save(tmp_path / "part.npz")
            part = SimResult.load(tmp_path / "part.npz")
        earlier, before = part, bits(part)
        part = eagle.simulate(plans, drift=drift, resume=earlier, max_steps=steps, save_every=1)
        assert bits(earlier) == before and part.first_sample == 1000
        assert part.saved["r"].tobytes() == whole.saved["r"][made : made + steps + 1].tobytes()
        made += steps
    assert bits(part) == bits(whole)


def test_the_first_call_can_be_repeated_with_resume():
    result = None
    for _ in range(3):
        result = eagle.simulate(decay, [2.0], 1.0, max_steps=2, resume=result)
    assert result.x.tolist() == [64] and result.steps == 6


def test_gradients_of_one_part_seed_the_part_before():
    first = eagle.simulate(decay, [2.0], [3.0], max_steps=2, record=True)
    second = eagle.simulate(decay, [2.0], max_steps=3, record=True, resume=first)
    late = eagle.diff.reverse(second.record, {"x": [1.0]})
    early = eagle.diff.reverse(first.record, {"x": late["x"]})
    assert early["x"] == 2**5 and early["rate"] + late["rate"] == 3 * 5 * 2**4


def test_in_place_it_goes_on_in_the_same_arrays():
    x = np.ones(1)
    first = eagle.simulate(decay, 2.0, x, max_steps=2, inplace=True)
    with pytest.raises(ValueError, match="the 'x' that was passed would not change"):
        eagle.simulate(decay, 2.0, x.copy(), max_steps=2, inplace=True, resume=first)
    assert eagle.simulate(decay, 2.0, x, max_steps=2, inplace=True, resume=first).x is x
    assert x.tolist() == [16]


def test_precision_never_changes_silently():
    narrow = eagle.simulate(decay, RATES.astype(np.float32), 1.0, max_steps=2)
    wide = eagle.simulate(decay, RATES, 1.0, max_steps=2)
    plan = eagle.deploy(decay, scalar_type="float32")
    with pytest.raises(TypeError, match=r"was in float32, .* in float64; .*scalar_type='float32'"):
        eagle.simulate(decay, RATES, resume=narrow, max_steps=1)
    with pytest.raises(TypeError, match=r"was in float64, .* in float32; .*scalar_type='float64'"):
        eagle.simulate(plan, RATES, resume=wide, max_steps=1)
    unbroken = eagle.simulate(plan, RATES, 1.0, max_steps=3)
    assert bits(eagle.simulate(plan, RATES, resume=narrow, max_steps=1)) == bits(unbroken)
    later = eagle.simulate(decay, RATES.astype(np.float32), resume=wide, max_steps=1)
    assert later.x.tolist() == (wide.x * RATES.astype(np.float32)).tolist()


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("y: Mutable[Scalar]", "its state is y, but that of the run to resume is x"),
        ("x: Mutable[Vector[3]]", "declared otherwise"),  # as wide as there are samples
        ("x: Mutable[Table[Scalar]]", "declared otherwise"),
        ("x: Mutable[Series[Scalar]]", "declared otherwise"),
    ],
)
def test_another_model_is_refused(state, message):
    earlier = eagle.simulate(decay, RATES, 1.0, max_steps=2)
    with pytest.raises(ValueError, match=f"{message}.*the model that made it"):
        eagle.simulate(hawk.kernel(f"def other({state}): pass"), resume=earlier, max_steps=1)


def test_integers_do_not_become_floats():
    count = hawk.kernel("def count(x: Mutable[Index]): x += 1")
    earlier = eagle.simulate(count, [1, 2, 3], max_steps=1)
    with pytest.raises(TypeError, match="'x' holds floats, but int64 in the run to resume"):
        eagle.simulate(decay, RATES, resume=earlier, max_steps=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate": [0.5]}, "'rate' has 1 sample, but the run to resume has 3"),
        ({"samples": 4}, "samples= has 4 samples, but the run to resume has 3"),
        ({"first_sample": 0}, "first_sample is 0, but was 8"),
        ({"first_sample": np.arange(2)}, "first_sample is .*give an integer"),
        ({"resume": "part.npz"}, r"resume is a str; .*SimResult\.load"),
    ],
)
def test_other_samples_are_refused(changes, message):
    earlier = eagle.simulate(decay, RATES, 1.0, max_steps=2, first_sample=8)
    with pytest.raises(hawk.HawkError, match=message):
        eagle.simulate(decay, **{"rate": 0.5, "resume": earlier} | changes, max_steps=1)
