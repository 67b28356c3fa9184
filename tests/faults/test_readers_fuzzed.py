"""Whatever a file holds, a reader gives a result or our own error, and so does using that result.

`HAWK_FUZZ=100` makes a hundred times as many cases.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from faults import fuzzed_readers

import hawk
from hawk.errors import ArtifactError

SCALE = int(os.environ.get("HAWK_FUZZ", "1"))


@pytest.mark.parametrize(
    ("reader", "count", "uses"),
    [
        ("ir", 100, ["numpy", "host", "simulated", "derived", "derivatives run"]),
        ("manifest", 120, ["host", "simulated", "built"]),
        ("result", 200, ["shown", "saved", "resumed"]),
    ],
)
def test_changed_files_give_a_result_or_our_own_error(reader, count, uses):
    command = [sys.executable, Path(fuzzed_readers.__file__), reader, "0", str(count * SCALE)]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    last = child.stdout.splitlines()[-1:]
    assert (child.returncode, child.stderr) == (0, ""), f"the last case was {last}"
    tally = json.loads(last[0])
    assert count * SCALE / 10 < tally["loaded"] < count * SCALE * 0.9
    assert all(tally.get(use) for use in uses)


TEXT = """program k {
  mutable x: float
  table t: float[*]
  result "return.0": float
  %0: float = load() <x[0]>
  %1: bool = mode() <"vjp">
  if %1 {
    %2: float = derivative(%0)
    contribute(%0, %2)
  } else {
  }
  %3: float = neg(%0)
  store "return.0"[0] = %3
}"""
SLOT, LINE = "mutable x: float", "%3: float = neg(%0)"
RESERVED = ".workspace 0 1 t", ".order", ".max_steps", "saved.x", "x.final", "return", ""
REFUSED = [
    *((SLOT, f'{SLOT} input "{name}": float', "no parameter can be named") for name in RESERVED),
    (SLOT, f"{SLOT} input y: f32", "no declaration gives 'y' the type f32"),
    (SLOT, f"{SLOT} input y: i64[2]", "no declaration gives 'y' the shape"),
    (SLOT, f"{SLOT} input y: float[{'1, ' * 70}1]", "has 71 axes"),
    (SLOT, SLOT + "".join(f" input y{k}: float[64]" for k in range(400)), "sample's arguments"),
    ('"return.0"', '"return.1"', "the names of its results"),
    ('"return.0"', '".steps"', "the names of its results"),
    (LINE, f"{LINE} report(i64(7))", "it has a report"),
    (LINE, f'{LINE} scratch_store(i64(0), %0) <"=x"[1]>', "is misdeclared"),
    (LINE, f"{LINE} scratch_store(i64(0), %0) <a[1] per (i64 sample())>", "is misdeclared"),
    (LINE, f"{LINE} %9: i64 = extent() <float load() <x[0]>>", "an extent is ill formed"),
    (LINE, f"{LINE} contribute(%0, %0)", "contribute stands outside a rule"),
    (LINE, "%3: float = derivative(%0)", "derivative stands outside a rule"),
    (LINE, '%3: float = missing() <"why">', "would need a missing value"),
    (LINE, "%3: float = if %1 { yield(%0) } else { yield(%0) }", "a rule has results"),
    ("contribute(%0, %2)", "contribute(%0, %1)", "contribute cannot take"),
    ('"vjp"', '"other"', "a mode is jvp or vjp"),
    *(
        (LINE, f'{LINE} print(i64(-1)) <"{template}">', "a print needs one format")
        for template in ("{:c}", "{:99999999999}", "{0:{0}}", "{0.real}")
    ),
    (LINE, LINE + " if bool(True) {" * 150 + "} else { }" * 150, "levels of branches and loops"),
    (
        LINE,
        LINE + "".join(f" scratch_store(i64(0), %0) <a{k}[65536]>" for k in range(257)) * 2,
        "numbers of scratch",
    ),
]


def test_the_text_that_the_refusals_start_from_runs(tmp_path):
    assert fuzzed_readers.load(tmp_path, TEXT)(x=2.0, t=[1.0], samples=1)[0].tolist() == [-2.0]


@pytest.mark.parametrize(("old", "new", "words"), REFUSED, ids=range(len(REFUSED)))
def test_an_artifact_holds_only_what_the_front_end_could_make(tmp_path, old, new, words):
    with pytest.raises(ArtifactError, match=re.escape(words)):
        fuzzed_readers.load(tmp_path, TEXT.replace(old, new))


@pytest.mark.parametrize("defaults", [{"x": "t"}, {"t": "x"}, {"t": "t"}, {"t": "nothing"}])
def test_a_default_can_only_be_like_another_table(tmp_path, defaults):
    likes = {name: {"like": model} for name, model in defaults.items()}
    with pytest.raises(hawk.HawkError, match="do not fit"):
        fuzzed_readers.load(tmp_path, TEXT, defaults=likes)


def test_a_seed_that_must_be_passed_is_loaded_as_one(tmp_path):
    derivative = hawk.diff.vjp(hawk.kernel("def f(x: Mutable[Scalar]): x = x * x"))
    hawk.artifact.build(derivative, tmp_path, targets=("numpy",))
    loaded = hawk.load(tmp_path, "f_vjp")
    assert loaded(x=[3.0], bar_x=1.0).tolist() == [6.0]
    with pytest.raises(TypeError, match="missing the argument 'bar_x'"):
        loaded(x=[3.0])
