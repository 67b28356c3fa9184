"""The cache gives back the right bytes or builds them again, whatever is on the disk."""

import os
from concurrent.futures import ThreadPoolExecutor

import platformdirs
import pytest

import hawk
from hawk.backend import Cache


class Builder:
    def __init__(self, payload=b"machine code"):
        self.payload, self.calls = payload, 0

    def __call__(self):
        self.calls += 1
        return self.payload


def test_an_entry_is_built_once_for_each_key(tmp_path):
    one, other = Builder(b"one"), Builder(b"other")
    for _ in range(2):
        assert Cache(tmp_path / "new/folder").fetch("a", one) == b"one"
        assert Cache(str(tmp_path / "new/folder")).fetch("b\udc80", other) == b"other"
    assert (one.calls, other.calls) == (1, 1)
    assert len(list((tmp_path / "new/folder").iterdir())) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: b"",
        lambda entry: entry[:10],
        lambda entry: entry[:32],
        lambda entry: entry[:-1],
        lambda entry: entry + b"\0",
        lambda entry: bytes(len(entry)),
        lambda entry: entry[:-1] + bytes([entry[-1] ^ 1]),
    ],
)
def test_a_damaged_entry_is_rebuilt_and_mended(tmp_path, damage):
    cache, build = Cache(tmp_path), Builder()
    cache.fetch("key", build)
    (path,) = cache.entries()
    path.write_bytes(damage(path.read_bytes()))
    assert [cache.fetch("key", build) for _ in range(2)] == [build.payload] * 2
    assert build.calls == 2


def test_another_keys_entry_is_not_believed(tmp_path):
    cache = Cache(tmp_path)
    cache.fetch("a", Builder(b"a"))
    cache.fetch("b", Builder(b"b"))
    first, second = cache.entries()
    second.write_bytes(first.read_bytes())
    assert [cache.fetch(key, Builder(key.encode())) for key in "ab"] == [b"a", b"b"]


def test_an_unwritable_folder_means_memory_only(tmp_path):
    (tmp_path / "file").write_text("in the way")  # permissions would not stop root
    cache, build = Cache(tmp_path / "file/cache"), Builder()
    assert [cache.fetch("key", build) for _ in range(2)] == [build.payload] * 2
    assert (build.calls, cache.entries()) == (1, [])


def test_a_failed_write_or_build_leaves_nothing(tmp_path, monkeypatch):
    def fail(*paths):
        raise OSError("the disk is full")

    with pytest.raises(ZeroDivisionError):
        Cache(tmp_path).fetch("key", lambda: 1 / 0)
    monkeypatch.setattr(os, "replace", fail)
    assert Cache(tmp_path).fetch("key", Builder(b"x")) == b"x"
    assert list(tmp_path.iterdir()) == []


def test_threads_that_race_all_get_the_whole_entry(tmp_path):
    cache, build = Cache(tmp_path), Builder(os.urandom(1 << 18))
    with ThreadPoolExecutor(6) as pool:
        payloads = set(pool.map(lambda i: cache.fetch(str(i // 6), build), range(24)))
    assert payloads == {build.payload}
    assert len(list(tmp_path.iterdir())) == 4


def test_the_folder_is_the_argument_else_the_variable_else_the_users(tmp_path, monkeypatch):
    monkeypatch.setenv("HAWK_CACHE_DIR", str(tmp_path / "variable"))
    assert Cache(tmp_path / "argument").folder == tmp_path / "argument"
    assert Cache().folder == tmp_path / "variable"
    monkeypatch.setenv("HAWK_CACHE_DIR", "")
    assert Cache().folder == platformdirs.user_cache_path("hawk", appauthor=False)


def test_a_relative_folder_stays_where_it_was_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cache = Cache("here")
    monkeypatch.chdir(tmp_path.parent)
    assert cache.folder == tmp_path.resolve() / "here"


def test_only_our_files_are_entries(tmp_path):
    (tmp_path / "notes.hawk").write_text("mine")
    (tmp_path / f"{'0' * 64}.hawk").mkdir()
    assert Cache(tmp_path).entries() == Cache(tmp_path / "absent").entries() == []


@pytest.mark.parametrize("folder", [3, b"bytes", ["list"], "nul\0", False])
def test_a_folder_that_is_no_path_is_refused(folder):
    with pytest.raises(hawk.HawkError, match=r"cache_dir is .*; give the path of a folder"):
        Cache(folder)


def test_the_tests_keep_out_of_the_users_cache(run_script):
    assert "hawk-tests-" in Cache().folder.name
    in_child = run_script("from hawk.backend import Cache; print(Cache().folder)")
    assert in_child.strip() == str(Cache().folder)
