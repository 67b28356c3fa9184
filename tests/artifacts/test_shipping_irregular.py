"""Tables, series, matrices and random draws, through a vocabulary and then an artifact."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Matrix, Mutable, Param, Quat, Scalar, Series, Table, Terminated, Vector
from hawk.definition import Signature
from hawk.ext import DATA_ONLY, KernelKind
from hawk.math import quat_rotate, rng, step_index

BONUS = np.array([0.1, -0.0, 1 / 3, 5e-324])


class Walk(KernelKind):
    x: Mutable[Scalar]
    cell: Index
    pull: Table[Scalar, 2]
    pushes: Series[Scalar]
    visits: Mutable[Table[Index]]
    seed: Param[Index]
    done: Terminated


class Watched(Walk):
    guard = DATA_ONLY


def walk(x, cell, pull, pushes, visits, done, seed=7, gains: Table[Scalar] = (1.0, 2.0)):
    x += gains[cell % 2] * pull[cell, 1] + pushes[step_index()] + BONUS[cell] + rng(seed).normal()
    visits[cell] += 1
    done = x > 3


def arguments():
    return {
        "cell": np.arange(50) % 4,
        "pull": np.arange(8.0).reshape(4, 2) / 20,
        "pushes": np.linspace(0, 0.1, 30 * 50).reshape(30, 50),
        "visits": np.zeros(4, np.int64),
    }


def test_a_vocabulary_declares_tables_and_series():
    noise = hawk.kernel("def f(seed: Param[Index]): return rng(seed).normal()")(7, samples=50)
    given = arguments()
    cell, x = given["cell"], Walk(walk)(**given)["x"]
    expected = (1 + cell % 2) * given["pull"][cell, 1] + given["pushes"][0] + BONUS[cell] + noise
    np.testing.assert_allclose(x, expected, rtol=0, atol=1e-15)
    assert given["visits"].tolist() == [13, 13, 12, 12]


def test_a_kernel_may_write_a_series_entry_but_not_reshape_a_table():
    @Walk
    def clear(pushes: Mutable[Series[Scalar]]):
        pushes[1] = 0

    assert clear(np.ones((2, 1))).tolist() == [[1], [0]]
    with pytest.raises(hawk.HawkError, match=r"Table\[Scalar\] here, but Table\[Scalar, 2\]"):
        Walk("def f(pull: Table[Scalar]): pass")
    with pytest.raises(hawk.HawkError, match=r"Series\[Scalar\] in 'walk' but Table\[Scalar\]"):
        Walk.kind.extend("bad", {"pushes": Table[Scalar]})


@pytest.mark.parametrize("kind", [Walk, Watched])
def test_an_artifact_keeps_tables_draws_and_the_guard(kind, tmp_path):
    kernel = kind(walk)
    hawk.artifact.build(kernel, tmp_path)
    loaded, given = hawk.load(tmp_path, "walk"), arguments()
    assert Signature.of(loaded) == Signature.of(kernel)
    loaded(**given, done=True)
    assert given["visits"].sum() == (50 if kind is Watched else 0)

    expected = eagle.simulate(kernel, **arguments(), max_steps=30)
    assert expected.sample_steps.sum() == expected.visits.sum() and expected.finished.any()
    for target in ("host", "numpy"):
        plan = eagle.deploy(loaded, targets=(target,), cache_dir=tmp_path / "cache")
        result = eagle.simulate(plan, **arguments(), max_steps=30)
        assert result.x.tobytes() == expected.x.tobytes()
        assert result.visits.tolist() == expected.visits.tolist()


@pytest.mark.parametrize("kind", [Walk, Watched])
def test_another_process_needs_no_compile_and_another_cpu_gives_the_bits(
    kind, tmp_path, run_script
):
    kernel = kind(walk)
    hawk.artifact.build(kernel, tmp_path / "built")
    np.savez(tmp_path / "given.npz", **arguments())
    script = """
        import eagle, hawk, numpy as np
        from hawk_host.runtime import jit

        texts, translate = [], jit.translate
        jit.translate = lambda text, processor: texts.append(text) or translate(text, processor)
        result = eagle.simulate(hawk.load("built", "walk"), **np.load("given.npz"), max_steps=30)
        print(sum("@kernel(" in text for text in texts), result.x.tobytes().hex())
    """
    bits = eagle.simulate(kernel, **arguments(), max_steps=30).x.tobytes().hex()
    for cpu, compiles in [("native", 0), ("generic", 1)]:
        output = run_script(script, HAWK_HOST_CPU=cpu, HAWK_CACHE_DIR=str(tmp_path / cpu))
        assert output == f"{compiles} {bits}\n"


def test_matrices_and_quaternions_and_their_defaults_survive(tmp_path):
    class Body(KernelKind):
        q: Quat
        inertia: Matrix[3, 3]
        w: Vector[3]

    @Body
    def momentum(w, q=(0.0, 0.0, 0.0, 1.0), inertia=((1, 0, 0), (0, 2, 0), (0, 0, 3))):
        return quat_rotate(q, inertia @ w)

    hawk.artifact.build(momentum, tmp_path)
    assert hawk.load(tmp_path, "momentum")(np.ones((3, 1))).tolist() == [[-1], [-2], [3]]
