"""A result's file: it comes back whole, is replaced whole, and a bad one says what it is."""

import errno
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import eagle
import hawk
from eagle import SimResult
from hawk import Index, Int32, Mutable, Scalar, Table, Terminated, Vector
from hawk.math import step_index

# Never write this file again: every later release must open it as it is.
VERSION_1 = Path(__file__).parents[1] / "fixtures" / "result-version-1.npz"


@hawk.kernel
def climb(
    top: Scalar,
    r: Mutable[Vector[2]],
    k: Mutable[Int32],
    visits: Mutable[Table[Index]],
    done: Terminated,
):
    r += 0.5
    k += 1
    visits[step_index() % 2] += 1
    done = r[0] >= top


@pytest.fixture
def result():
    return SimResult.load(VERSION_1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


def contents(result):
    def bits(arrays):
        return [(name, a.dtype, a.shape, a.tobytes()) for name, a in arrays.items()]

    counts = {"finished": result.finished, "steps": result.sample_steps}
    numbers = result.save_every, result.first_sample, result._first_step, result._indexed
    return bits(result.state), bits(result.saved), bits(counts), numbers


def test_a_file_of_version_1_opens_and_resumes(result):
    assert result.r.tolist() == [[0.5, 2, 3], [10.5, 12, 13]] and result.visits.tolist() == [6, 5]
    assert result.saved["k"].tolist() == [[1, 2, 2], [1, 4, 4], [1, 4, 6]]
    assert result.finished.tolist() == [True, True, False] and result.k.dtype == np.int32
    assert result.sample_steps.tolist() == [1, 4, 6]
    assert contents(result)[-1] == (2, 40, 2, {"visits"})
    later = eagle.simulate(climb, [0.5, 2, 9], resume=result, max_steps=99)
    assert later.sample_steps.tolist() == [1, 4, 18] and later.visits.tolist() == [12, 11]


def test_the_same_run_still_writes_what_version_1_has(path):
    start = {"r": (0, 10), "visits": np.zeros(2, int), "first_sample": 40}
    first = eagle.simulate(climb, [0.5, 2, 9], **start, max_steps=2)
    eagle.simulate(climb, [0.5, 2, 9], resume=first, max_steps=4, save_every=2, save="k").save(path)
    with np.load(path) as new, np.load(VERSION_1) as old:
        assert new.files == old.files
        assert all(np.array_equal(new[name], old[name]) for name in old.files)


@pytest.mark.parametrize("n", [0, 3])
def test_any_name_type_and_stride_comes_back(tmp_path, n):
    names = ["header", "file", "allow_pickle", "finished", "npy", "x", "X", "速度", "x.npy"]
    types = [np.float64, np.float32, np.int64, np.int32, np.uint32, np.bool_]
    state = {
        name: (np.arange(4 * n).reshape(2 * n, 2).T[:, ::2] + k).astype(types[k % 6], order="K")
        for k, name in enumerate(names)
    }
    state["header"][:, :1] = [[np.nan], [-0.0]]
    frames = {name: np.stack([plane, plane[::-1]]) for name, plane in state.items()}
    result = SimResult(state, np.ones(n, bool), np.arange(n), saved=frames, save_every=10**40)
    result.save(tmp_path / "no suffix")
    assert contents(SimResult.load(str(tmp_path / "no suffix"))) == contents(result)
    assert os.listdir(tmp_path) == ["no suffix"]


@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")], ids=repr
)
@pytest.mark.parametrize("place", ["numpy.savez", "os.fsync", "os.replace"])
def test_a_failed_save_leaves_the_earlier_file_and_nothing_else(
    result, path, monkeypatch, place, error
):
    def fail(file, *_, **__):
        if hasattr(file, "write"):
            file.write(b"PK half")
        raise error

    path.write_bytes(b"earlier")
    monkeypatch.setattr(place, fail)
    message = "No space left.*as it was" if error.args else None
    with pytest.raises(type(error), match=message):
        result.save(path)
    assert path.read_bytes() == b"earlier" and [*path.parent.iterdir()] == [path]


def test_a_process_that_dies_while_it_saves_leaves_the_earlier_file(path, run_script):
    path.write_bytes(b"earlier")
    script = """
        import os, sys, eagle
        os.fsync = lambda _: os._exit(0)
        eagle.SimResult.load(sys.argv[1]).save(sys.argv[2])
    """
    run_script(script, VERSION_1, path)
    assert path.read_bytes() == b"earlier" and len([*path.parent.glob("*.hawk-part")]) == 1


def test_saving_keeps_a_link_and_the_mode(result, path):
    path.touch(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    result.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert contents(SimResult.load(path)) == contents(result)


def test_what_is_no_file_is_refused(result, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for place in (pipe, tmp_path):
        with pytest.raises(OSError, match="no regular file"):
            result.save(place)
    for call in (result.save, SimResult.load):
        for bad, kind in [(tmp_path / "a" / "b", FileNotFoundError), (tmp_path, OSError)]:
            with pytest.raises(kind, match=tmp_path.name) as caught:
                call(bad)
            assert isinstance(caught.value, hawk.HawkError)
        for bad in (None, 1, "", "a\0", io.BytesIO()):
            with pytest.raises(TypeError, match="give the name of a file"):
                call(bad)
    assert pipe.is_fifo() and os.listdir(tmp_path) == ["pipe"]


def test_a_read_only_file_stays(result, path, monkeypatch):
    path.write_bytes(b"earlier")
    path.chmod(0o444)
    if os.geteuid() == 0:  # who may write anything
        monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(PermissionError, match="read-only"):
        result.save(path)
    assert path.read_bytes() == b"earlier"


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def claiming(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + bytes(48)


def altered(members=None, **fields):
    """The file of version 1, deflated, with other members or header fields. None drops a member."""
    with np.load(VERSION_1) as arrays:
        header = json.dumps(json.loads(str(arrays["header"])) | fields)
        members = {**arrays, "header": header, **(members or {})}
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            if member is not None:
                archive.writestr(f"{name}.npy", member if type(member) is bytes else npy(member))
    return file.getvalue()


BAD_FILES = {
    "is empty": lambda: b"",
    "is cut short": lambda: VERSION_1.read_bytes()[:-30],
    r"is no \.npz file": lambda: npy(np.zeros(3)),
    "is pickled": lambda: pickle.dumps(SimResult.load(VERSION_1)),
    "pickled objects in 'state.k'": lambda: altered({"state.k": np.array([{}, 1, 2])}),
    "no saved result": lambda: altered({"header": None}),
    "but no saved result": lambda: altered({"header": np.arange(3)}),
    "an .npz, but no saved result": lambda: altered(format="other"),
    "is newer.*version 3.*upgrade eagle": lambda: altered(version=3, state=None),
    "header is far too large": lambda: altered(padding=" " * 5_000_000),
    "claims 8,000,000,000,000,000 bytes": lambda: altered({"state.r": claiming((10**15,))}),
    "claims 24 bytes, and holds 48": lambda: altered({"state.r": claiming((1, 3))}),
    "is damaged: Header info length": lambda: altered({"state.r": claiming((1,) * 9000)}),
    "is damaged: maximum recursion|no saved": lambda: altered({"header": "[" * 100_000}),
    "lacks 'saved.k'": lambda: altered({"saved.k": None}),
    "'state.k' holds complex128": lambda: altered({"state.k": np.zeros(3, complex)}),
    "numbers of samples": lambda: altered({"state.r": np.zeros((2, 4))}),
    "frames do not match": lambda: altered({"saved.k": np.zeros(3, np.int32)}),
    "negative number of steps": lambda: altered({"sample_steps": np.array([1, -4, 6])}),
    "wrong 'version'": lambda: altered(version="1"),
    "wrong 'state'": lambda: altered(state="r"),
    "wrong 'saved'": lambda: altered(saved=["other"]),
    "wrong 'save_every'": lambda: altered(save_every=0),
    "wrong 'first_sample'": lambda: altered(first_sample=1.5),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_says_what_it_is(path, message):
    path.write_bytes(BAD_FILES[message]())
    with pytest.raises(
        ValueError, match=rf"^SimResult\.load: '.*run\.npz' .*({message})"
    ) as caught:
        SimResult.load(path)
    assert isinstance(caught.value, hawk.HawkError)


def test_a_file_that_was_repacked_or_has_another_byte_order_opens(result, path):
    path.write_bytes(altered({"state.r": result.r.astype(">f8"), "notes": "mine"}, extra=1))
    assert contents(SimResult.load(path)) == contents(result)


def test_a_file_beyond_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("eagle.plans.calls.most_memory", lambda: 10)
    with pytest.raises(MemoryError, match=r"result-version-1\.npz.* would take"):
        SimResult.load(VERSION_1)


def test_a_changed_byte_is_noticed_or_harmless(result, path):
    whole, refused = VERSION_1.read_bytes(), 0
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            assert contents(SimResult.load(path)) == contents(result), place
        except hawk.HawkError:
            refused += 1
    assert refused > len(whole) // 14


def test_a_repr_is_short_and_counts_in_english(result):
    assert repr(result) == (
        "<eagle.SimResult max_steps: 2 of 3 samples finished within 6 steps; "
        "state r, k, visits; 3 frames of k>"
    )
    state = {name: np.zeros(1) for name in "abcdefghijk"}
    one = SimResult(state, np.ones(1, bool), np.ones(1, int), saved={"a": np.zeros((1, 1))})
    assert repr(one) == (
        "<eagle.SimResult finished: 1 of 1 sample finished within 1 step; "
        "state a, b, c, d, e, f, g, h and 3 more; 1 frame of a>"
    )
