"""Artifacts and saved results of version 1 open whole, and give what they always gave.

That is the same bits, but for what a math routine makes, which stays within its accuracy.
When one of these fails, the code is at fault: the fixtures are what users have stored.
"""

import functools
import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from release.stored_runs import arrays_of, bits

import eagle
import hawk
from hawk.diff import jvp, vjp
from hawk.errors import FAULTS
from hawk.ir import Op, Role, Type, parse, walk
from hawk.ir.operations import OPERATIONS

FIXTURES = Path(__file__).parents[1] / "fixtures"
FOLDER = FIXTURES / "version-1"
ARTIFACT = FOLDER / "artifact"
SHA256 = "11f584a0cddc4e92759a2873bfac859fd13330ece218cf823a326307163e7890"
#: The rows that come of a routine which may change its last bits. A uniform draw never does.
APPROXIMATED = {
    "floats": {"answer/functions/0": slice(6, None), "answer/functions/1": slice(2, None)},
    "draws": {"answer/0": slice(2, None)},
}
#: What a load refuses, and the operations that no release has stored yet.
NEVER_STORED = {"level", "load_at", "report", "seam", "tangent_error"}
UNRELEASED = {"calls", "claim", "extent", "limited", "order", "scratch_new", "surrogate"}
SPECIAL = (
    """sinc expit logit erfcx erfinv ndtr ndtri log_ndtr gamma lgamma digamma i0 i1 i0e i1e j0 j1"""
)
PAIRED = "logaddexp xlogy betaln gammainc gammaincc nextafter"
UNRELEASED |= {*SPECIAL.split(), *PAIRED.split(), "betainc", "gcd", "ldexp", "zeta", "zeta_gap"}
UNRELEASED |= {"beta_density", "erfc_ratio", "gamma_density", "gamma_score", "gammainc_by_shape"}
PRECISIONS, TARGETS = ("float64", "float32"), ("numpy", "host")


@functools.cache
def runs(precision):
    with np.load(FOLDER / f"runs-{precision}.npz") as file:
        return dict(file)


def stored(precision, prefix):
    found = runs(precision).items()
    return {key.removeprefix(prefix): a.copy() for key, a in found if key.startswith(prefix)}


LAUNCHED = sorted({key.partition("/")[0] for key in runs("float64") if "/given/" in key})


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def names_in(artifact):
    return [*json.loads((artifact / "hawk-manifest.json").read_bytes())["kernels"]]


def check_launch(artifact, name, precision="float64", target="numpy"):
    plan = eagle.deploy(hawk.load(artifact, name), targets=(target,), scalar_type=precision)
    arguments = stored(precision, f"{name}/given/")
    after = {"answer": plan.run(**arguments, first_sample=11), "arguments": arguments}
    found, expected = arrays_of(after), stored(precision, f"{name}/after/")
    for key, rows in APPROXIMATED.get(name, {}).items():
        assert_within_accuracy(found[key][rows], expected[key][rows])
        found[key][rows] = expected[key][rows]
    assert bits(found) == bits(expected)


def assert_within_accuracy(found, expected):
    """Each of the two may be 4 ulp off."""
    is_exact = ~np.isfinite(expected) | (expected == 0)
    assert bits({0: found[is_exact]}) == bits({0: expected[is_exact]})
    np.testing.assert_array_max_ulp(found[~is_exact], expected[~is_exact], 8)


def test_the_fixtures_are_as_they_were_made():
    files = contents(FOLDER)
    whole = b"".join(name.encode() + files[name] for name in sorted(files))
    assert hashlib.sha256(whole).hexdigest() == SHA256


def test_the_fixtures_hold_all_that_an_artifact_can():
    """A release that adds any of these adds a folder of fixtures, beside the earlier ones."""
    artifacts = FIXTURES.glob("*/artifact")
    programs = [hawk.load(path, name).program for path in artifacts for name in names_in(path)]
    ops = [op for program in programs for op in walk(program.body) if isinstance(op, Op)]
    assert {op.name for op in ops} == OPERATIONS.keys() - NEVER_STORED - UNRELEASED, (
        "add a new operation to UNRELEASED, and never remake a fixture"
    )
    assert {result.type for op in ops for result in op.results} == {*Type}
    assert {op.attribute[0] for op in ops if op.name == "check"} == FAULTS.keys()
    assert {slot.role for program in programs for slot in program.slots} == {*Role}
    assert {*names_in(ARTIFACT)} - {*LAUNCHED} == {"faults", "shown", "walk"}  # tested below


def test_the_operations_that_no_fixture_has_are_stored_too(tmp_path):
    noise = jvp(hawk.kernel("def noise(a: Scalar): return a * rng(1).normal()"))
    scale = jvp(hawk.kernel("def scale(t: Mutable[Table[Scalar]], i: Index): t[i] *= 2"))
    mixed = hawk.kernel("""
def mixed(x: Scalar, t: Table[Scalar]):
    return noise(x, 1.0) + interp(x, t, t) + det(x * eye(2)) + det(x * eye(9))
""")
    kept = hawk.kernel("def kept(x: Mutable[Scalar]): x = -x")
    body = """%0: float = load() <x[0]> scratch_new() <a[2]> scratch_store(i64(1), %0) <a[2]>
        %1: float = scratch_load(i64(1)) <a[2]> %2: float = neg(%1) store x[0] = %2"""
    kept = hawk.Kernel(parse(f"program kept {{ mutable x: float {body} }}"), kept._signature)
    sized = vjp(hawk.kernel("def sized(x: Scalar, n: Param[Index]): return np.full(n, x).prod()"))
    calls = [f"{name}(x)" for name in SPECIAL.split()] + [
        f"{name}(x, x)" for name in PAIRED.split()
    ]
    calls += ["betainc(2, 3, x)", "ldexp(x, gcd(int(x), 4))"]
    special = jvp(hawk.kernel(f"def special(x: Scalar): return x * ({' + '.join(calls)})"))
    mixed_slope = jvp(
        jvp(hawk.kernel("def g(a: Scalar, x: Scalar): return gammainc(a, x)"), "x"), "a", "e_"
    )
    kernels = [mixed, scale, kept, sized, special, mixed_slope]
    hawk.artifact.build(kernels, tmp_path, targets=("numpy",))
    loaded = [hawk.load(tmp_path, kernel.__name__) for kernel in kernels]
    ops = [op for kernel in loaded for op in walk(kernel.program.body) if isinstance(op, Op)]
    assert {op.name for op in ops} >= UNRELEASED
    assert loaded[0]([2.0], [1.0, 3.0]) == mixed([2.0], [1.0, 3.0])
    assert loaded[1](np.ones(1), [0], np.ones(1)) == 2
    assert loaded[2](np.ones(1)) == -1
    assert loaded[3]([2.0], 3, 1.0) == 12


def test_a_stored_derivative_that_lacks_its_original_is_refused_as_a_step():
    with pytest.raises(TypeError, match="is a vjp"):
        eagle.simulate(hawk.load(ARTIFACT, "square_vjp"), [3.0], 1.0, max_steps=2)
    with pytest.raises(TypeError, match="build the artifact again"):
        eagle.simulate(hawk.load(ARTIFACT, "recurrence_jvp"), max_steps=2)


def test_the_manual_specifies_every_operation():
    docs = FIXTURES.parents[1] / "docs"
    ours = (docs / "artifacts.md").read_text("utf-8").partition("### The IR")[2]
    backends = (docs / "plugins.md").read_text("utf-8").partition("### Required operations")[2]
    rows = [line for line in (ours + backends).splitlines() if line.startswith("| `")]
    named = {name for row in rows for name in re.findall(r"`(\w+)", row.split("|")[1])}
    assert named >= OPERATIONS.keys() | {role.value for role in Role}, "add it to docs/artifacts.md"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", LAUNCHED)
def test_a_launch_gives_the_stored_values(name, precision, target):
    check_launch(ARTIFACT, name, precision, target)


def test_docstrings_positions_and_defaults_are_kept():
    assert hawk.load(ARTIFACT, "declared").__doc__ == "Each kind of plane, with θ in rad."
    defaults = hawk.load(ARTIFACT, "defaults")
    answer = defaults([2.0], 0.25, needed=1)
    assert isinstance(answer, tuple) and answer[0] == 1.5 and answer[1] == 2**53 + 1
    with pytest.raises(TypeError, match="takes 3 arguments by position"):
        defaults([2.0], 0.25, 1, True)
    with pytest.raises(TypeError, match="'needed'"):
        defaults([2.0])
    with pytest.raises(TypeError, match="'bar_x'"):
        hawk.load(ARTIFACT, "square_vjp")([3.0])


@pytest.mark.parametrize(
    ("i", "builtin", "words"),
    [
        (1, AssertionError, 'model.py:192: .*not "one", nor\tµ'),
        (3, IndexError, "model.py:193: .*out of range"),
        (2, ZeroDivisionError, "model.py:193: .*division by zero"),
        (-1, OverflowError, "model.py:193: .*too large for an integer"),
    ],
)
def test_faults_keep_their_kinds_and_places(i, builtin, words):
    faults = hawk.load(ARTIFACT, "faults")
    assert faults([0]) == -1
    with pytest.raises(builtin, match=words) as caught:
        faults([0, i])
    assert caught.value.sample == 1


def test_a_print_keeps_its_format(capsys):
    eagle.deploy(hawk.load(ARTIFACT, "shown"), targets=("numpy",)).run([0.5], [3])
    assert capsys.readouterr().out == "{x} = 0.50, i = 3\n"


def test_stored_rules_still_give_the_derivatives():
    ruled, half_ruled = hawk.load(ARTIFACT, "ruled"), hawk.load(ARTIFACT, "half_ruled")
    assert (ruled([2.0]), vjp(ruled)([2.0], 1.0), jvp(ruled)([2.0], 1.0)) == (8, 10, 14)
    assert jvp(hawk.load(ARTIFACT, "ruled_vjp"), "x")([2.0], 1.0, dot_x=1.0) == 5
    assert vjp(half_ruled)([2.0], 1.0) == 3
    with pytest.raises(hawk.HawkError, match="'half' has no jvp"):
        jvp(half_ruled)


@pytest.mark.parametrize("derive", [jvp, vjp])
@pytest.mark.parametrize("name", ["flow", "recurrence"])
def test_a_derivative_made_now_agrees_with_the_stored_one(name, derive):
    """Only what is stored has fixed bits: a later release may add up a derivative otherwise."""
    kernel = derive(hawk.load(ARTIFACT, name))
    arguments = stored("float64", f"{kernel.__name__}/given/")
    answer = eagle.deploy(kernel, targets=("numpy",)).run(**arguments)
    expected = stored("float64", f"{kernel.__name__}/after/")
    for key, array in arrays_of({"answer": answer}).items():
        np.testing.assert_allclose(array, expected[key], rtol=1e-12)


def test_binaries_that_are_stale_or_had_their_line_ends_changed_do_no_harm(tmp_path):
    for name, content in contents(ARTIFACT).items():
        (tmp_path / name).write_bytes(content.replace(b"\n", b"\r\n"))
    before = contents(tmp_path)
    for folder in (ARTIFACT, tmp_path):
        check_launch(folder, "square", target="host")
        result = eagle.simulate(hawk.load(folder, "decay"), [0.3, 1.0], max_steps=9)
        assert result.x.tolist() == [0.075, 0.0625] and result.sample_steps.tolist() == [2, 4]
    assert contents(tmp_path) == before


def test_a_build_into_the_folder_keeps_the_other_kernels(tmp_path):
    folder = shutil.copytree(ARTIFACT, tmp_path / "artifact")
    again = [hawk.load(folder, name) for name in ("square", "square_vjp", "defaults")]
    hawk.artifact.build(again, folder, targets=("numpy",))
    assert names_in(folder) == names_in(ARTIFACT)
    for name in ("square", "square_vjp", "defaults", "tables"):
        check_launch(folder, name)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_saved_result_opens_whole(precision):
    result = eagle.SimResult.load(FOLDER / f"walk-{precision}.npz")
    assert bits(arrays_of(result)) == bits(stored(precision, "walk/part/"))
    assert bits(result.saved) == bits(stored(precision, "walk/frames/"))
    assert [*result.state] == ["x", "速度", "i", "j", "k", "odd", "trail", "visits"]
    assert (result.save_every, result.first_sample, result.status) == (2, 2**40, "max_steps")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_saved_result_resumes_to_the_bits_of_one_long_run(precision, target):
    plan = eagle.deploy(hawk.load(ARTIFACT, "walk"), targets=(target,))
    part = eagle.SimResult.load(FOLDER / f"walk-{precision}.npz")
    whole = eagle.simulate(plan, resume=part, max_steps=7)
    assert bits(arrays_of(whole)) == bits(stored(precision, "walk/whole/"))


def test_a_stored_gradient_is_still_an_ordinary_kernel_of_a_list():
    move = hawk.kernel("def move(bar_x: Scalar, x: Mutable[Scalar]): x += bar_x")
    model = [hawk.load(ARTIFACT, "ruled_vjp"), move]
    assert eagle.simulate(model, x=[1.0], bar_return=1.0, max_steps=2).x == 36
