"""The cache stays within its bound, and keeps what was used last."""

import os
import subprocess
import sys

import pytest

import hawk
from hawk.backend import Cache
from hawk.system import eviction

KILOBYTE = bytes(1000 - 32)  # with its checksum


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def is_kept(cache, key):
    built = []
    cache.fetch(key, lambda: built.append(key) or KILOBYTE)
    return not built


def age(cache):
    """A file's clock ticks too slowly to order a test's uses."""
    for path in cache.entries():
        os.utime(path, ns=(0, path.stat().st_mtime_ns - 10**9))


def test_the_least_recently_used_go_first(tmp_path, monkeypatch):
    monkeypatch.setenv("HAWK_CACHE_SIZE", "5kB")
    cache = Cache(tmp_path)
    for key in "abcdeaf":
        is_kept(cache, key)
        age(cache)
    assert size_of(tmp_path) == 4000
    assert [is_kept(cache, key) for key in "adefbc"] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("bound", [1000, 2500, 250_000])
def test_no_write_leaves_it_over_its_bound(tmp_path, monkeypatch, bound):
    monkeypatch.setenv("HAWK_CACHE_SIZE", str(bound))
    cache = Cache(tmp_path)
    for number in range(400):
        assert not is_kept(cache, str(number)) and is_kept(cache, str(number))
        assert size_of(tmp_path) <= bound
    assert size_of(tmp_path) > 0.6 * bound


def test_small_entries_are_bounded_in_number_and_seldom_surveyed(tmp_path, monkeypatch):
    monkeypatch.setattr(eviction, "MOST_ENTRIES", 300)
    cache, surveys, survey = Cache(tmp_path), [], eviction.entries_in
    monkeypatch.setattr(eviction, "entries_in", lambda path: surveys.append(1) or survey(path))
    for number in range(600):
        is_kept(cache, str(number))
        assert len(os.listdir(tmp_path)) <= 300
    assert len(surveys) < 350


@pytest.mark.parametrize("bound", ["0", "999"])
def test_what_cannot_fit_stays_in_memory(tmp_path, monkeypatch, bound):
    monkeypatch.setenv("HAWK_CACHE_SIZE", bound)
    assert [is_kept(Cache(tmp_path), "key") for _ in range(2)] == [False, True]
    assert size_of(tmp_path) == 0


def test_other_files_neither_count_nor_go(tmp_path, monkeypatch):
    monkeypatch.setenv("HAWK_CACHE_SIZE", "2kB")
    (tmp_path / "notes.hawk").write_bytes(bytes(5000))
    os.utime(tmp_path / "notes.hawk", (0, 0))
    for key in "abcd":
        is_kept(Cache(tmp_path), key)
    assert size_of(tmp_path) == 7000


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("", 10**9),
        ("1234", 1234),
        ("5e6", 5 * 10**6),
        (" 1.5 GB ", 1_500_000_000),
        ("500m", 5 * 10**8),
        ("2MiB", 2 << 20),
    ],
)
def test_sizes_as_people_write_them(monkeypatch, text, size):
    monkeypatch.setenv("HAWK_CACHE_SIZE", text)
    assert eviction.size_bound() == size


@pytest.mark.parametrize("text", ["-1", "lots", "1,5GB", "GB", "inf", "1e999"])
def test_a_bad_size_is_refused_before_anything_is_written(tmp_path, monkeypatch, text):
    monkeypatch.setenv("HAWK_CACHE_SIZE", text)
    with pytest.raises(hawk.HawkError, match=r"HAWK_CACHE_SIZE is .*; give a size such as"):
        is_kept(Cache(tmp_path), "key")
    assert size_of(tmp_path) == 0


def test_processes_that_evict_each_others_entries_all_get_their_bytes(tmp_path):
    script = """if True:
        import random, sys
        from hawk.backend import Cache
        for number in random.Random(sys.argv[2]).choices(range(40), k=1500):
            payload = bytes([number]) * 968
            assert Cache(sys.argv[1]).fetch(str(number), lambda: payload) == payload
    """
    environment = {**os.environ, "HAWK_CACHE_SIZE": "10kB"}
    workers = [
        subprocess.Popen([sys.executable, "-c", script, tmp_path, str(seed)], env=environment)
        for seed in range(4)
    ]
    assert [worker.wait() for worker in workers] == [0] * 4
    assert 0 < size_of(tmp_path) <= 10_000
