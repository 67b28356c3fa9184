"""Complex arrays and objects as the arguments, the results and the state of every way to run."""

import json
import pickle
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import eagle
import hawk
from hawk import Complex, Index, Mutable, Param, Scalar, Table, Terminated, Vector
from hawk.diff import jvp, vjp
from hawk.errors import BadData, BadType, BadValue, CompileError, NotDifferentiable

Z = np.array([1 + 2j, -0.5j, -3 + 0.25j])


class Drive(NamedTuple):
    gain: Param[Complex]
    pulses: Table[Scalar]


@dataclass
class Model:
    rate: Scalar
    drive: Drive


@dataclass
class State:
    z: Complex
    r: Vector[2]
    count: Index = 0

    def advance(self, model):
        self.z *= model.rate * model.drive.gain
        self.r[0] += model.drive.pulses[self.count % 2]
        self.count += 1


@hawk.kernel
def step(s: Mutable[State], model: Model, done: Terminated):
    s.advance(model)
    done = abs(s.z) > 20


@hawk.kernel
def turn(z: Mutable[Complex], by: Param[Complex] = 1j):
    z *= by


@hawk.kernel
def square(z: Complex):
    return z * z


MODEL = Model(np.array([1.0, 2.0, 3.0]), Drive(1j, [1.0, 10.0]))
START = State(Z, [0.0, 5.0])


def test_a_complex_array_is_written_where_it_lies(backend):
    whole = np.stack([Z, Z], 1)
    assert backend.run(turn, z := whole[:, 0]) is not None
    np.testing.assert_array_equal(whole, np.stack([1j * Z, Z], 1))
    assert np.shares_memory(backend.run(turn, z), whole)
    assert turn(z := Z.copy()) is z


@pytest.mark.parametrize(
    "given",
    [Z, Z.tolist(), Z.astype(object), Z.astype(">c16"), np.repeat(Z, 2)[::2], pd.Series(Z)],
    ids=["array", "list", "objects", "swapped", "strided", "series"],
)
def test_complex_input_takes_every_form(given):
    np.testing.assert_array_equal(square(given), Z * Z)


def test_real_input_is_complex_too_and_the_arrays_choose_the_precision():
    assert square([1, 2]).tolist() == [1, 4] and square(2j, samples=1).tolist() == [-4]
    assert square(np.ones(2, np.float32)).dtype == square(Z.astype("c8")).dtype == np.complex64
    assert square(np.arange(2)).dtype == np.complex128


def test_a_bound_kernel_keeps_its_complex_arrays():
    z = Z.copy()
    squares = eagle.deploy(square).bind(z)
    bound, out = eagle.deploy(turn).bind(z), squares.launch()
    eagle.Graph().add(bound.rebind(by=2j)).add(squares).launch()
    np.testing.assert_array_equal(out, -4 * Z * Z)
    assert squares.launch() is out


def test_complex_arrays_stay_on_their_device(backend):
    z = backend.array(Z)
    backend.deploy(turn).bind(z).launch()
    squares, result = backend.run(square, z), backend.simulate(turn, z, max_steps=2)
    assert type(squares) is type(result.z) is type(z)
    np.testing.assert_array_equal([*map(backend.get, (squares, result.z))], [-Z * Z, -1j * Z])


def test_an_object_is_one_argument(backend):
    state = State(Z.copy(), np.zeros((2, 3)), np.arange(3))
    found = backend.run(step, state, MODEL)
    assert type(found) is State
    for own in state, found:
        np.testing.assert_array_equal(own.z, Z * 1j * MODEL.rate)
        assert own.r[0].tolist() == [1, 10, 1] and own.count.tolist() == [1, 2, 3]


def test_a_dict_a_data_frame_and_a_record_array_stand_for_an_object():
    @dataclass
    class Pair:
        size: Scalar
        count: Index

    @hawk.kernel
    def product(p: Pair):
        return Pair(p.size * p.count, p.count), 1

    frame = pd.DataFrame({"size": [0.5, 2.0], "count": [2, 3]})
    for given in frame, frame.to_dict("list"), frame.to_records():
        found, _ = product(given)
        assert type(found) is Pair and found.size.tolist() == [1, 6]


def test_some_fields_may_be_mutable_and_others_not():
    class Walker(NamedTuple):
        x: Mutable[Scalar]
        wide: Mutable[Vector[70]]
        speed: Scalar
        done: Terminated

    @hawk.kernel
    def walk(w: Walker):
        w = w._replace(x=w.x + w.speed, wide=w.wide[::-1] + w.x, done=w.x > 2)

    result = eagle.simulate(walk, {"wide": np.arange(70.0), "speed": [1.0, 3.0]}, max_steps=9)
    assert result.w.x.tolist() == [4, 6] and result.w.wide[0].tolist() == [6, 3]
    with pytest.raises(CompileError, match=r"'w\.speed' is read-only"):
        hawk.kernel("def f(w: Walker): w = w._replace(speed=2 * w.speed)")


def test_a_kernel_calls_another_with_objects():
    @hawk.kernel
    def advanced(s: State, model: Model):
        s2 = replace(s)
        s2.advance(model)
        return s2

    @hawk.kernel
    def twice(z: Complex, rate: Scalar):
        model = Model(rate, Drive(1j, np.array([1.0, 10.0])))
        s = advanced(advanced(State(turn(z), [0.0, 0.0]), model), model)
        return s.z + square(rate), s.r[0]

    np.testing.assert_array_equal(twice(Z, 2.0), [-4j * Z + 4, [11] * 3])


def test_structured_state_is_saved_and_resumed(tmp_path):
    whole = eagle.simulate(step, START, MODEL, max_steps=5)
    first = eagle.simulate(step, START, MODEL, max_steps=2, save_every=1, save=["s.z"])
    assert [*first.state] == ["s.z", "s.r", "s.count"] and [*first.saved] == ["s.z"]
    np.testing.assert_array_equal(first.saved["s"].z[2], first.state["s"].z)
    first.save(tmp_path / "run.npz")
    assert json.loads(str(np.load(tmp_path / "run.npz")["header"]))["version"] == 2
    loaded = eagle.SimResult.load(tmp_path / "run.npz")
    assert type(loaded.s).__name__ == "State"
    np.testing.assert_array_equal(loaded.saved["s.z"], first.saved["s.z"])
    rest = eagle.simulate(step, model=MODEL, max_steps=3, resume=loaded)
    for name, array in whole.state.items():
        np.testing.assert_array_equal(rest.state[name], array)
    assert whole.s.count.tolist() == [5, 5, 2]


def test_complex_state_resumes_in_place():
    first = eagle.simulate(turn, z := Z.copy(), max_steps=1, inplace=True)
    eagle.simulate(turn, z, max_steps=1, inplace=True, resume=first)
    np.testing.assert_array_equal(z, -Z)


def test_a_picture_has_both_parts():
    figure = eagle.simulate(step, START, MODEL, max_steps=2).plot("s.z")
    text = " ".join(axes.get_title() + axes.get_xlabel() for axes in figure.axes)
    assert "s.z.real" in text and "s.z.imag" in text


def test_objects_survive_pickles_and_artifacts_even_without_their_class(tmp_path):
    @dataclass
    class Local:
        x: Scalar

    @hawk.kernel
    def local(p: Local, z: Complex = 2j):
        return Local((p.x * z).imag)

    hawk.artifact.build([step, local], tmp_path, ["numpy"])
    for copied in (
        (lambda k: pickle.loads(pickle.dumps(k))),
        (lambda k: hawk.load(tmp_path, k.__name__)),
    ):
        np.testing.assert_array_equal(copied(step)({"z": Z.copy()}, MODEL).z, 1j * Z * MODEL.rate)
        assert copied(local)(Local([3.0])) == SimpleNamespace(x=[6.0])


def test_derivative_kernels_take_and_give_groups():
    np.testing.assert_array_equal(jvp(square)(Z, dot_z=1j), 2j * Z)
    np.testing.assert_array_equal(vjp(square)(Z, bar_return=1j), 2j * Z.conj())
    start = State(Z, [0.0, 0.0])
    found = eagle.simulate(
        jvp(step, "model"),
        s=start,
        model=MODEL,
        max_steps=2,
        dot_model=Model(1.0, Drive(0, [0.0, 1.0])),
    )
    np.testing.assert_array_equal(found.dot_s.z, -2 * Z * MODEL.rate)
    assert found.dot_s.r[0].tolist() == [1, 1, 1]


def test_a_record_has_derivatives_by_groups():
    record = eagle.simulate(step, START, MODEL, max_steps=2, record=True).record
    found = eagle.diff.reverse(record, {"s": State(np.full(3, 1j), None)})
    np.testing.assert_array_equal(found["s.z"], -1j * MODEL.rate**2)
    np.testing.assert_array_equal(found["model"].rate, (-2 * Z * MODEL.rate).imag)
    assert found["model"].drive.gain == (2j * Z * MODEL.rate**2).conj().sum() * 1j
    moved = eagle.diff.forward(record, {"model.rate": np.ones(3)}, "s")
    np.testing.assert_array_equal(moved["s"].z, -2 * Z * MODEL.rate)
    np.testing.assert_array_equal(eagle.diff.jacobian(record, "s", "model.rate").z, moved["s.z"])
    np.testing.assert_array_equal(eagle.diff.jacobian(record, "s.z", "s.z.imag"), found["s.z"])
    with pytest.raises(NotDifferentiable, match=r"ask for 's\.z\.real' and 's\.z\.imag'"):
        eagle.diff.jacobian(record, "s.r", "s.z")


def test_a_graph_has_complex_gradients():
    graph = eagle.Graph().add(eagle.deploy(turn).bind(Z.copy(), 2j)).build(record=True)
    graph.launch()
    found = eagle.diff.reverse(graph.record, {"z": np.ones(3)})
    assert found["z"].tolist() == [-2j] * 3 and found["by"] == Z.conj().sum()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: turn(np.ones(3)), BadData, "'z' is used in place, but holds real numbers"),
        (lambda: eagle.deploy(square).bind(np.ones(3)), BadData, "pass a complex array"),
        (
            lambda: square(np.ones((2, 2), complex)),
            BadValue,
            r"'z' has the shape \(2, 2\), but is declared Complex;",
        ),
        (lambda: square(["a"]), BadData, "'z' holds text"),
        (lambda: square(np.ma.array(Z)), BadData, "masked array"),
        (lambda: square(), BadType, r"missing the argument 'z' \(Complex\); pass it as z="),
        (lambda: step(model=3), BadType, "'model' is a int, but is declared Model"),
        (lambda: step(model={"rat": 1}), BadType, "no field 'rat'; did you mean 'rate'"),
        (
            lambda: step(model={"rate": 1}),
            BadType,
            r"'model\.drive\.gain'.*pass model, with a value for its drive.gain",
        ),
        (lambda: step(modell=MODEL), BadType, "did you mean 'model'"),
        (lambda: hawk.kernel("def f(x: Scalar): pass")(Z), BadData, "or declare it Complex"),
        (lambda: Table[State], BadType, "declare each field of a class as a Table"),
        (lambda: Mutable[NamedTuple("P", [("k", float)])], BadType, "annotate it as Scalar"),
        (lambda: hawk.kernel("def f(m: Model): m.rate = 1"), CompileError, "not Mutable"),
        (lambda: hawk.kernel("def f(m: Model): m = MODEL"), CompileError, r"Mutable\[Model\]"),
        (lambda: hawk.kernel("def f(s: Mutable[State]): s = 1"), CompileError, "cannot hold an"),
        (lambda: hawk.kernel("def f(s: Mutable[State]): s.count = 0.5"), CompileError, "use int"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(call, error, message):
    with pytest.raises(error, match=message):
        call()


@dataclass
class Spring:
    k: Scalar
    mass: Scalar = 5.0
    rest = 0.0


@hawk.kernel
def stiffen(s: Mutable[Spring], done: Terminated):
    s.k += 1 / s.mass
    s.mass *= 2


def test_an_object_with_other_members_than_its_declared_class_is_refused():
    class Cubic(Spring):
        pass

    shifted = Spring(1.0)
    shifted.rest = 2.0
    with pytest.raises(BadType, match=r"Cubic of .*, but is declared Spring"):
        stiffen(Cubic(1.0))
    with pytest.raises(BadType, match="has its own 'rest'"):
        stiffen(shifted)
    with pytest.raises(BadType, match="no column 'mass'; did you mean 'Mass'"):
        stiffen(pd.DataFrame({"k": [1.0], "Mass": [2.0]}))


def test_a_field_that_is_left_out_has_its_default_until_it_is_resumed():
    first = eagle.simulate(stiffen, {"k": [1.0]}, max_steps=1)
    second = eagle.simulate(stiffen, resume=first, max_steps=1)
    np.testing.assert_allclose([first.s.k, second.s.k, second.s.mass], [[1.2], [1.3], [20]])


def test_a_field_of_an_equation_that_is_no_number_may_keep_its_default():
    @dataclass
    class Decay:
        rate: float
        name: str = "decay"
        drive: object = None

    def f(t, y, model):
        return -model.rate * y if model.drive is None else y

    assert eagle.ode.solve(f, (0, 1), [1.0], (Decay(1.0),)).y_final == pytest.approx(1 / np.e, 1e-4)
    with pytest.raises(BadData, match=r"'model\.name' is 'other'"):
        eagle.ode.solve(f, (0, 1), [1.0], (Decay(1.0, "other"),))


def test_no_object_takes_the_name_of_the_saved_frames():
    with pytest.raises(CompileError, match="rename this parameter"):
        hawk.kernel("def f(saved: Spring, k: Mutable[Scalar]): k += saved.k")
