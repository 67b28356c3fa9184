"""A newcomer's mistakes outside a kernel's body are our errors, and each has its remedy."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Mutable, Scalar, Terminated, Vector


@hawk.kernel
def halve(x: Mutable[Scalar], over: Terminated):
    x /= 2
    over = x < 1


PLAN = eagle.deploy(halve)


def halved():
    return eagle.simulate(halve, [4.0], max_steps=1)


def spring(t, y):
    x, v = y
    return v, -x


def as_for_odeint(y, t):
    x, v = y
    return v, -x


def solve(f=spring, t_span=(0, 1), y0=(1, 0), **options):
    return eagle.ode.solve(f, t_span, y0, targets=("numpy",), **options)


@pytest.mark.parametrize(
    ("mistake", "builtin", "remedy"),
    [
        (lambda: hawk.exp, AttributeError, "use hawk.math.exp"),
        (lambda: hawk.jit, AttributeError, "@hawk.kernel"),
        (lambda: hawk.Float, AttributeError, "as Scalar"),
        (lambda: hawk.xyzzy, AttributeError, "it has .*Scalar"),
        (lambda: hawk.scalar, AttributeError, "did you mean 'Scalar'"),
        (lambda: eagle.kernel, AttributeError, "use hawk.kernel"),
        (lambda: eagle.solve, AttributeError, "use eagle.ode.solve"),
        (lambda: halve.bind, AttributeError, r"eagle.deploy\(kernel\).bind"),
        (lambda: eagle.deploy(halve).launch, AttributeError, r"bind\(...\).launch"),
        (lambda: eagle.deploy(halve).bind(np.ones(1)).run, AttributeError, "its launch"),
        (lambda: eagle.deploy(eagle.deploy(halve).bind(np.ones(1))), TypeError, "kernel itself"),
        (lambda: eagle.simulate([halve, halve], [1], max_steps=1), TypeError, "each .* by name"),
        (lambda: eagle.simulate(halve, [1], max_steps=1).plot(["x"]), ValueError, "each name"),
        (lambda: hawk.math.rng(None), TypeError, "give an integer"),
        (lambda: Vector(3), TypeError, r"write it as Vector\[3\]"),
        (lambda: Mutable[int], TypeError, r"^Mutable\[int\].*for int write Index"),
        (lambda: eagle.deploy(halve, "cpu"), RuntimeError, "name 'host'"),
        (lambda: halve(n=5), TypeError, "the options samples"),
        (lambda: eagle.simulate(halve, [1], max_steps=1).over, AttributeError, "result.finished"),
        (lambda: solve().nfev, AttributeError, "read steps"),
        (lambda: solve().yfinal, AttributeError, "did you mean 'y_final'"),
        (lambda: solve(y0=1.0), ValueError, r"\[y0\] for one equation"),
        (lambda: solve(y0=np.ones((5, 2))), ValueError, "put the samples last"),
        (lambda: solve(t_span=np.arange(5)), ValueError, "t_eval="),
        (lambda: eagle.deploy(halve)(x=[1.0]), TypeError, r"write plan\.run\(\.\.\.\)"),
        (lambda: eagle.deploy(halve).bind(np.ones(1))(), TypeError, r"write bound\.launch\(\)"),
        (lambda: halved()["x"], TypeError, r"read result\.state\['x'\]"),
        (lambda: halved()["steps"], TypeError, r"read result\.steps"),
        (lambda: halved()["zz"], TypeError, r"read result\.state\['x'\]"),
        (lambda: solve(PLAN), TypeError, "f is <eagle.Plan halve>; give a plain function"),
        (lambda: solve(until=PLAN), TypeError, "until is <eagle.Plan halve>; give functions"),
        (lambda: hawk.kernel("def f(x: Scalar): PLAN(x)"), TypeError, "Plan cannot be called"),
        (lambda: [*halved()], TypeError, r"does not unpack; read result\.state\['x'\]"),
        (lambda: solve()["status"], TypeError, r"as in solution\.status"),
        (lambda: hawk.Kernel("back", hawk.diff.vjp(halve)), TypeError, "is a kernel already"),
        (lambda: hawk.Kernel(spring), TypeError, "decorate a function with @hawk.kernel"),
        (lambda: solve(as_for_odeint), ValueError, "time first"),
        (lambda: solve(eval("lambda t, y: y")), ValueError, r":1: Python kept no source.*file$"),
    ],
)
def test_a_mistake(mistake, builtin, remedy):
    with pytest.raises(builtin, match=remedy) as caught:
        mistake()
    assert isinstance(caught.value, hawk.HawkError)


def test_a_failed_solve_says_what_to_try():
    with pytest.warns(RuntimeWarning, match=r"For -2, raise max_steps[^.]*\.$"):
        solve(max_steps=1)


def test_one_equation_branches_on_its_state():
    def drain(t, y):
        if y > 0:
            return -np.sqrt(y)
        return 0

    solution = solve(drain, (0, 3), [[1.0, 16.0]])
    assert np.allclose(solution.y_final, [[0, (4 - 3 / 2) ** 2]], atol=1e-6)


def test_uint64_seeds_for_each_sample_get_a_remedy_that_keeps_their_bits():
    seeds = np.full(2, 2**63 + 5, np.uint64)
    given = hawk.kernel("def given(seed: Index): return rng(seed).uniform()")
    with pytest.raises(hawk.HawkError, match="no integer is wider") as caught:
        given(seeds)
    remedy = str(caught.value).partition("for seeds, ")[2].partition(" keeps")[0]
    constant = hawk.kernel(f"def constant(): return rng({seeds[0]}).uniform()")
    assert np.array_equal(given(eval("seeds" + remedy)), constant(samples=2))
