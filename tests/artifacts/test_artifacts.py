"""What an artifact keeps, and what becomes of bad arguments and damaged folders."""

import codecs
import errno
import hashlib
import json
import os
import pickle
import shutil
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hawk
from hawk import HawkError, Index, Mutable, Param, Scalar, Vector
from hawk.artifact import build, manifest
from hawk.artifact.folder import MANIFEST
from hawk.definition import Signature


@hawk.kernel
def scale(x: Scalar, /, y: Mutable[Scalar], *, gain: Param = 2.5):
    """Scales by a gain, in µV."""
    assert x >= 0
    y = gain * x


def times(factor, name="f"):
    return hawk.kernel(f"def {name}(x: Scalar): return {factor} * x")


def factor_of(folder, name="f"):
    return hawk.load(folder, name)([1.0]).item()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    build(scale, tmp_path / "new/artifact", targets=("numpy",))
    return tmp_path / "new/artifact"


def ir_file(folder):
    (path,) = folder.glob("scale*.hawk-ir")
    return path


def edit(folder, *, reseal=False, **changes):
    """Change fields of the manifest, or else of its record."""
    whole = json.loads((folder / MANIFEST).read_text())
    record = whole["kernels"]["scale"]
    for key, value in changes.items():
        (whole if key in whole else record)[key] = value
    if reseal:
        del record["sha256"]
        whole["kernels"]["scale"] = manifest.Record(**record).sealed("scale")
    (folder / MANIFEST).write_text(json.dumps(whole))


def test_a_loaded_kernel_is_the_kernel_and_needs_its_folder_no_more(folder):
    loaded = hawk.load(str(folder), "scale")
    shutil.rmtree(folder)
    for kernel in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert type(kernel) is hawk.Kernel
        assert (repr(kernel), kernel.__doc__) == (repr(scale), scale.__doc__)
        assert Signature.of(kernel) == Signature.of(scale)
        assert hawk.ir.to_text(kernel.program) == hawk.ir.to_text(scale.program)
        assert hawk.run(kernel, [2, 4]).tolist() == [5, 10]
    with pytest.raises(AssertionError, match=r"test_artifacts.py:\d+: in sample 1 of 'scale'"):
        hawk.run(loaded, [1, -1])


def test_the_checksums_are_as_the_manual_says(folder):
    record = json.loads((folder / MANIFEST).read_text())["kernels"]["scale"]
    seal = record.pop("sha256")
    fields = json.dumps(["scale", record], sort_keys=True, separators=(",", ":"))
    lines = "".join(f"{line.strip()}\n" for line in ir_file(folder).read_text().splitlines())
    assert seal == hashlib.sha256(fields.encode()).hexdigest()
    assert record["ir_sha256"] == hashlib.sha256(lines.encode()).hexdigest()
    assert record["ir"] == f"scale-{record['ir_sha256'][:32]}.hawk-ir"


def test_run_leaves_every_name_to_the_kernel(tmp_path):
    build(hawk.kernel("def f(loaded: Param): return {'a': loaded, 'b': (1, loaded)}"), tmp_path)
    result = hawk.run(hawk.load(tmp_path, "f"), loaded=3, samples=1)
    assert result == {"a": [3], "b": ([1], [3])}


@pytest.mark.parametrize(
    "default",
    [
        -0.0,
        5e-324,
        True,
        (float("inf"), -float("inf")),
        [float("nan"), 0.1],
        range(2),
        Fraction(1, 3),
        10**30,
        np.float32(0.1),
        np.array(0.1),
        np.array([0.1, np.inf], np.float32),
        np.array([[0.1], [0.2]], ">f8"),
        np.array([0.1, 0.2], np.longdouble),
        np.array([2**64 - 1, 0], np.uint64),
    ],
    ids=repr,
)
def test_a_default_gives_the_same_bits_and_precision(tmp_path, default):
    @hawk.kernel
    def f(x: Scalar, v: Vector[2] = default, k: Param[Index] = 2**63 - 1, later: Param = None):
        return v * x, k

    build(f, tmp_path, targets=("numpy",))
    json.loads((tmp_path / MANIFEST).read_text(), parse_constant=pytest.fail)
    loaded = hawk.load(tmp_path, "f")
    for x in ([1.0], np.ones(1, np.float32)):
        for found, expected in zip(loaded(x, later=0), f(x, later=0), strict=True):
            assert (found.dtype, found.tobytes()) == (expected.dtype, expected.tobytes())


def test_names_that_no_file_system_could_keep_apart_survive(tmp_path):
    names = ["step", "Step", "STEP", "schritt_größe", "шаг", "步", "con", "long" * 100]
    kernels = [times(number, name) for number, name in enumerate(names)]
    kernels.append(times(len(names)))
    kernels[-1].__name__ = "../up"
    build(kernels, tmp_path / "a", targets=("numpy",))
    assert [factor_of(tmp_path / "a", name) for name in [*names, "../up"]] == [*range(9)]
    assert factor_of(tmp_path / "a", "schritt_gro\N{COMBINING DIAERESIS}ße") == 3
    files = os.listdir(tmp_path / "a")
    assert all(file.isascii() and file.islower() for file in files) and len(files) == 10
    assert os.listdir(tmp_path) == ["a"]


def test_a_build_replaces_its_own_kernels_and_keeps_all_else(tmp_path):
    theirs = dict.fromkeys(("manifest.json", "f.hawk-ir", f"{'0' * 64}.hawk"), b"mine")
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    build([times(2), times(3, "g")], tmp_path)
    before = contents(tmp_path)
    build(times(4), tmp_path)
    assert (factor_of(tmp_path), factor_of(tmp_path, "g")) == (4, 3)
    build(times(2), tmp_path)
    assert contents(tmp_path) == before and before.items() > theirs.items()


@pytest.mark.parametrize("writes", [0, 1])
def test_a_full_disk_leaves_the_earlier_artifact_as_it_was(folder, monkeypatch, writes):
    before, turns = contents(folder), iter(range(writes))

    def fsync(file):
        if next(turns, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"cannot write the artifact.*No space") as caught:
        build(times(2, "scale"), folder, targets=("numpy",))
    assert isinstance(caught.value, HawkError) and caught.value.errno == errno.ENOSPC
    assert contents(folder) == before


def test_a_file_system_without_locks_takes_a_build(folder, monkeypatch):
    def flock(file, operation):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    build(times(2), folder)
    assert factor_of(folder) == 2


@pytest.mark.parametrize(
    ("call", "builtin", "words"),
    [
        (lambda d: build([], d), ValueError, "is empty"),
        (lambda d: build([times(1), times], d), TypeError, "is not a kernel"),
        (lambda d: build([times(1), times(2)], d), ValueError, "two kernels are named 'f'"),
        (lambda d: build(scale, None), TypeError, "dir is None"),
        (lambda d: build(scale, ""), TypeError, "dir is ''"),
        (lambda d: build(scale, d / MANIFEST), OSError, "cannot write"),
        (lambda d: build(scale, d, targets=()), TypeError, r"targets is \(\)"),
        (lambda d: build(scale, d, targets=["nmpy"]), RuntimeError, "did you mean 'numpy'"),
        (
            lambda d: build(hawk.kernel("def f(x: Param = 'a'): pass"), d),
            TypeError,
            "a default of f: 'x' is 'a'",
        ),
        (lambda d: hawk.load(d, "scal"), KeyError, "no kernel 'scal'; did you mean 'scale'"),
        (lambda d: hawk.load(d, "../../x\0"), ValueError, "; it has 'scale'$"),
        (lambda d: hawk.load(d, scale), TypeError, "give a kernel's name"),
        (lambda d: hawk.load("a\0", "scale"), TypeError, "give the path of a folder"),
        (lambda d: hawk.load(d / "no", "scale"), FileNotFoundError, "does not exist"),
        (lambda d: hawk.load(d / MANIFEST, "scale"), FileNotFoundError, "is not a folder"),
        (lambda d: hawk.load(d.parent, "scale"), FileNotFoundError, "there is no artifact"),
        (lambda d: hawk.run("scale", x=[1]), TypeError, "is not a kernel"),
    ],
)
def test_a_bad_argument_is_refused_and_changes_nothing(folder, call, builtin, words):
    before = contents(folder)
    with pytest.raises(builtin, match=words) as caught:
        call(folder)
    assert isinstance(caught.value, HawkError) and contents(folder) == before


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def with_ir(folder, text, **changes):
    ir_file(folder).write_text(text)
    edit(folder, reseal=True, ir_sha256=manifest.ir_checksum(text), **changes)


LATER_DEFAULT = {"dtype": "float64", "shape": [], "values": [2.5], "scale": 1000}


def with_pipe(path):
    path.unlink()
    getattr(os, "mkfifo", os.mkdir)(path)


@pytest.mark.parametrize(
    ("harm", "which"),
    [
        (lambda d: (d / MANIFEST).unlink(), "incomplete"),
        (lambda d: ir_file(d).unlink(), "incomplete"),
        (lambda d: (d / MANIFEST).write_bytes(b""), "damaged"),
        (lambda d: (d / MANIFEST).write_bytes(b"[" * 200_000), "damaged"),
        (lambda d: os.truncate(d / MANIFEST, 200), "damaged"),
        (lambda d: os.truncate(ir_file(d), 50), "damaged"),
        (lambda d: with_pipe(d / MANIFEST), "damaged"),
        (lambda d: with_pipe(ir_file(d)), "damaged"),
        (lambda d: replace(ir_file(d), b"mul", b"add"), "damaged"),
        (lambda d: replace(ir_file(d), b"mul", b"\xff"), "damaged"),
        (lambda d: replace(d / MANIFEST, b"2.5", b"3.5"), "damaged"),
        (lambda d: edit(d, format="other"), "damaged"),
        (lambda d: edit(d, version=True), "damaged"),
        (lambda d: edit(d, reseal=True, positional=["y", "x"]), "damaged"),
        (lambda d: edit(d, reseal=True, defaults={"gain": "2"}), "damaged"),
        (lambda d: with_ir(d, "program scale { future }"), "damaged"),
        (lambda d: with_ir(d, "program scale { future }", release="9.0"), "from hawk 9.0.*newer"),
        (lambda d: edit(d, version=2, kernels=[]), "newer.*version 2"),
        (lambda d: edit(d, reseal=True, defaults={"gain": {"like": ""}}), "damaged"),
        (
            lambda d: edit(d, reseal=True, release="9.0", defaults={"gain": LATER_DEFAULT}),
            "from hawk 9.0.*newer",
        ),
    ],
)
def test_a_harmed_artifact_says_which_harm(folder, harm, which):
    harm(folder)
    with pytest.raises(ValueError, match=f"the artifact is {which}") as caught:
        hawk.load(folder, "scale")
    assert isinstance(caught.value, HawkError) and str(folder) in str(caught.value)
    assert isinstance(caught.value, FileNotFoundError) == (which == "incomplete")


def test_another_release_of_the_same_format_loads(folder):
    edit(folder, reseal=True, release="9.0")
    assert hawk.load(folder, "scale")([2]).tolist() == [5]


def test_a_later_release_may_add_keys_and_a_build_keeps_those_of_other_kernels(folder):
    whole = json.loads((folder / MANIFEST).read_text())
    record = whole["kernels"]["scale"]
    del record["sha256"]
    record["author"] = {"name": "someone"}
    record["sha256"] = manifest._checksum("scale", record)
    (folder / MANIFEST).write_text(json.dumps(whole | {"comment": "later"}))
    assert factor_of(folder, "scale") == 2.5
    build(times(3), folder, targets=("numpy",))
    assert json.loads((folder / MANIFEST).read_text())["kernels"]["scale"] == record


def test_a_kernel_that_no_load_would_take_is_not_built(folder):
    kernel, before = times(3), contents(folder)
    kernel._signature = Signature.of(kernel)._replace(positional=("other",))
    with pytest.raises(HawkError, match="do not fit"):
        build(kernel, folder, targets=("numpy",))
    assert contents(folder) == before


def test_damage_to_one_kernel_spares_the_others_and_a_build_mends_it(folder):
    edit(folder, doc=7)
    ir_file(folder).write_text("")
    build(times(2), folder)
    assert factor_of(folder) == 2
    build(scale, folder)
    assert factor_of(folder, "scale") == 2.5


@pytest.mark.parametrize(("change", "which"), [({"version": 2}, "newer"), ({"kernels": 1}, "dama")])
def test_a_build_does_not_overwrite_a_manifest_that_it_cannot_read(folder, change, which):
    edit(folder, **change)
    before = contents(folder)
    with pytest.raises(HawkError, match=f"the artifact is {which}"):
        build(times(2), folder)
    assert contents(folder) == before


def test_no_file_name_leads_outside_the_folder(folder):
    inside = ir_file(folder)
    outside = inside.rename(folder.parent / inside.name)
    inside.symlink_to(outside)
    with pytest.raises(HawkError, match="a link that leads outside"):
        hawk.load(folder, "scale")
    for name in (f"../{outside.name}", f"..\\{outside.name}", str(outside)):
        edit(folder, reseal=True, ir=name)
        with pytest.raises(HawkError, match='no valid "ir"'):
            hawk.load(folder, "scale")
    edit(folder, reseal=True, ir=inside.name, binaries={"host": [f"../{outside.name}"]})
    with pytest.raises(HawkError, match='no valid "binaries"'):
        hawk.load(folder, "scale")
    outside.write_text("not the artifact's")
    build(scale, folder)
    assert outside.read_text() == "not the artifact's" and factor_of(folder, "scale") == 2.5


def test_the_folder_itself_may_be_a_link(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    build(times(2), tmp_path / "link")
    assert (factor_of(tmp_path / "link"), factor_of(tmp_path / "link", "scale")) == (2, 2.5)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", " \r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n  ", "\n\n\t").rstrip().encode(),
    ],
)
def test_text_files_may_be_saved_as_other_tools_save_them(folder, save):
    whole = json.loads((folder / MANIFEST).read_text())
    (folder / MANIFEST).write_bytes(
        save(json.dumps(whole, indent=4, sort_keys=True, ensure_ascii=False))
    )
    ir_file(folder).write_bytes(save(ir_file(folder).read_text()))
    build(times(2), folder)
    loaded = hawk.load(folder, "scale")
    assert loaded([2]).tolist() == [5] and loaded.__doc__ == scale.__doc__


FUZZ = settings(
    deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["x", "inf", "int8"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["gain", "scale"]), inner)
        | st.fixed_dictionaries(dict.fromkeys(["dtype", "shape", "values"], inner))
    ),
    max_leaves=8,
)


@FUZZ
@given(st.data())
def test_any_bytes_in_a_manifest_give_the_right_kernel_or_our_error(folder, data):
    build(scale, folder, targets=("numpy",))
    whole = (folder / MANIFEST).read_bytes()
    start, cut = data.draw(st.integers(0, len(whole))), data.draw(st.integers(0, 9))
    (folder / MANIFEST).write_bytes(whole[:start] + data.draw(st.binary()) + whole[start + cut :])
    try:
        assert Signature.of(hawk.load(folder, "scale")) == Signature.of(scale)
    except HawkError as error:
        assert "the artifact" in str(error)
    (folder / MANIFEST).write_bytes(whole)


@FUZZ
@given(st.sampled_from(manifest.Record._fields), JSON)
def test_any_field_under_a_right_checksum_gives_a_kernel_or_our_error(folder, field, value):
    build(scale, folder, targets=("numpy",))
    edit(folder, reseal=True, **{field: {"gain": value} if field == "defaults" else value})
    try:
        assert Signature.of(hawk.load(folder, "scale")).slots == Signature.of(scale).slots
    except HawkError as error:
        assert "the artifact is damaged" in str(error)
