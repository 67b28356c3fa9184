"""`raise` is a fault that is also of the raised class, wherever the kernel goes."""

import dataclasses
import pickle
import subprocess
import sys
import traceback
import types

import numpy as np
import pytest
from language.plain import assert_as_in_python

import eagle
import hawk
from hawk import Index, Mutable, Scalar, Terminated


class Stalled(ArithmeticError):
    def __init__(self, speed, *, unit):
        self.speed = speed

    def __str__(self):
        return f"at {self.speed}"


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    sample: int


class Ours(hawk.Fault):
    pass


def _fail(x):
    raise KeyError("in a helper")


def arms(n: Index, x: Scalar):
    if n == 0:
        raise ValueError
    elif n == 1:
        y = x
    elif n == 2:
        if x > 0:
            raise Stalled(x, unit="m/s")
        else:
            raise TypeError("both sides") from None
    else:
        y = x * x if x > -2 else _fail(x)
    return y + 1


def newton(n: Index, x: Scalar):
    root = x
    for _ in range(n * 3):
        if root == 0:
            raise ZeroDivisionError("flat")
        root -= (root * root - 2) / (2 * root)
        if abs(root * root - 2) < 1e-6:
            return root
    raise RuntimeError(f"no root in {n} steps")


def endless(n: Index, x: Scalar):
    items, k = [x], 0
    if n == 3 and x < 0:
        raise OSError("gone")
    items.append(1.0)  # a guard leaves the code after it under no branch
    while True:
        k += 1
        if k * x > 3:
            break
        if k > n:
            raise StopIteration
    for _ in range(n - 3):
        raise IndexError("in any iteration")
    for i in range(3):
        if i >= n:
            found = i
            break
    else:
        raise LookupError("else")
    return k + found + sum(items)


@pytest.mark.parametrize("function", [arms, newton, endless])
def test_a_path_that_raises_needs_no_value(backend, function):
    columns = np.repeat(range(5), 4).tolist(), [-3.0, 0.0, 1.5, 4.0] * 5
    assert len(assert_as_in_python(backend, function, *columns)) >= 2


def raiser(error):
    @hawk.kernel
    def root(x: Scalar):
        if x < 0:
            raise error('{0} %s "é"\n\\ <b>')
        return x * x

    return root


def fault_of(run, *args, **named):
    with pytest.raises(hawk.Fault) as caught:
        run(*args, **named)
    return caught.value


@pytest.mark.parametrize(
    "error",
    [
        *(Exception, RuntimeError, KeyError, FileNotFoundError, MemoryError, SyntaxError),
        *(UnicodeDecodeError, ImportError, UserWarning, np.linalg.LinAlgError),
        *(Stalled, Frozen, Ours, hawk.HawkError),
    ],
)
def test_any_class_survives_pickling_of_the_kernel_and_the_error(error):
    fault = fault_of(pickle.loads(pickle.dumps(raiser(error))), [1.0, -1.0, -2.0])
    for one in fault, pickle.loads(pickle.dumps(fault)):
        assert isinstance(one, error) and isinstance(one, hawk.Fault) and one.sample == 1
        assert type(one).__name__ == error.__name__
        text = "in sample 1 of 'root', {0} %s \"é\"\n\\ <b>\n    raise error("
        assert text in str(one) and text in "".join(traceback.format_exception(one))


def test_local_classes_of_one_name_stay_apart():
    def made():
        class Local(ValueError):
            pass

        return Local

    classes = made(), made()
    for own, kernel in [(own, raiser(own)) for own in classes]:
        fault = pickle.loads(pickle.dumps(fault_of(kernel, [-1.0])))
        assert [isinstance(fault, other) for other in classes] == [own is c for c in classes]


def test_messages_are_constants_or_quoted():
    text, made = "named", Ours("made before")

    @hawk.kernel
    def told(n: Index):
        if n == 0:
            raise ValueError
        if n == 1:
            raise ValueError(text)
        if n == 2:
            raise made
        raise ValueError(f"{n} is too many")

    messages = [str(fault_of(told, [n])).splitlines()[0].split("'told', ")[1] for n in range(4)]
    assert messages == ["ValueError was raised", "named", "made before", "f'{n} is too many'"]


def test_an_artifact_imports_and_runs_nothing_that_it_names(tmp_path, monkeypatch):
    hawk.artifact.build([raiser(Stalled)], tmp_path / "built", targets=("numpy",))
    assert isinstance(fault_of(hawk.load(tmp_path / "built", "root"), [-1.0]), Stalled)

    # The same program, as a stranger could have written it.
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    lazy = types.ModuleType("lazy")
    lazy.__getattr__ = lambda name: pytest.fail(f"{name} was sought")
    lazy.call = lambda *args: pytest.fail("it was called")
    names = "planted:Gone lazy:Error lazy:call builtins:SystemExit builtins:int"
    restore, (text, *rest), _ = raiser(Stalled).__reduce__()
    kernel = restore(text.replace(f"{__name__}:Stalled", names), *rest)
    monkeypatch.setitem(sys.modules, "lazy", lazy)
    with pytest.raises(ArithmeticError) as caught:
        kernel([-1.0])
    monkeypatch.undo()
    assert type(caught.value).__name__ == "Gone" and "planted" not in sys.modules
    assert not isinstance(caught.value, Stalled | SystemExit)


def test_a_sample_that_raises_keeps_its_planes(backend):
    @hawk.kernel
    def step(x: Mutable[Scalar], done: Terminated):
        x *= 2
        if x < -5:
            raise Stalled("too low")
        done = x > 5

    x = backend.array([1.0, -4.0])
    launch = backend.deploy(step).bind(x=x, done=backend.array([False, False]))
    assert isinstance(fault_of(launch.launch), Stalled)
    assert backend.get(x)[1] == -4
    assert isinstance(fault_of(eagle.Graph().add(launch).launch), Stalled)
    assert isinstance(fault_of(backend.simulate, step, x=[1.0, -1.0], max_steps=9), Stalled)


def test_derivatives_raise_as_the_kernel_does():
    def helper(x):
        if x >= 0:
            return x * x
        raise Stalled("negative")

    @hawk.kernel
    def outer(x: Scalar):
        return hawk.diff.grad(helper)(x)

    root = raiser(Stalled)
    for run, *seed in [(hawk.diff.vjp(root), 1.0), (hawk.diff.jvp(root), 1.0), (outer,)]:
        assert run([3.0], *seed) == 6
        assert isinstance(fault_of(run, [3.0, -1.0], *seed), Stalled)


def test_what_always_raises_has_no_derivative_and_is_no_equation():
    def sloped(x: Scalar):
        return hawk.diff.grad(_fail)(x) if x > 0 else x

    with pytest.raises(hawk.HawkError, match="raises on every path"):
        hawk.kernel(sloped)
    with pytest.raises(hawk.HawkError, match=r"test_raise.py:\d+: f raises on every path"):
        eagle.ode.solve(lambda t, y: _fail(y), (0, 1), [1.0])


@pytest.mark.slow
def test_an_equation_raises():
    def f(t, y):
        if y[0] > 5:
            raise Stalled("too high")
        return y

    assert eagle.ode.solve(f, (0, 1), [[1.0]]).y_final[0, 0] == pytest.approx(np.e, 1e-3)
    fault = fault_of(eagle.ode.solve, f, (0, 1), [[1.0, 3.0]])
    assert isinstance(fault, Stalled) and fault.sample == 1


@pytest.mark.slow
@pytest.mark.parametrize("library", ["torch", "jax.numpy", "dask.array"])
def test_through_other_libraries(library):
    x = pytest.importorskip(library).asarray(np.array([1.0, -1.0], np.float32))
    with pytest.raises(Stalled) as caught:
        np.asarray(eagle.deploy(raiser(Stalled)).run(x))
    assert caught.value.sample == 1


@pytest.mark.slow
def test_the_derivative_of_a_loop_that_may_raise(backend):
    @hawk.kernel
    def root(a: Scalar):
        x = 1.0
        for _ in range(40):
            if x <= 0:
                raise Stalled("negative")
            step = (x * x - a) / (2 * x)
            x -= step
            if abs(step) < 1e-14:
                return x
        raise Stalled("too slow")

    for derivative in hawk.diff.vjp(root), hawk.diff.jvp(root):
        np.testing.assert_allclose(backend.run(derivative, [4.0, 25.0], 1.0), [0.25, 0.1])
        assert fault_of(backend.run, derivative, [4.0, -2.0], 1.0).sample == 1


@pytest.mark.slow
def test_an_error_comes_back_from_a_process_that_lacks_its_class():
    worker = (
        "import pickle, sys\n"
        "try: pickle.load(sys.stdin.buffer)([-1.0])\n"
        "except ArithmeticError as error: pickle.dump(error, sys.stdout.buffer)"
    )
    sent = pickle.dumps(raiser(Stalled))
    done = subprocess.run([sys.executable, "-c", worker], input=sent, capture_output=True)
    assert isinstance(pickle.loads(done.stdout), Stalled)
