"""The `eagle` command."""

import os
import re
import subprocess
import sys

import pytest

import eagle
from eagle.cli import debris, main
from hawk.backend import Cache, discovery
from hawk.interpreter import NumPyBackend
from hawk.ir import parse, to_text

BROKEN = """
import pluggy
from hawk.interpreter import NumPyBackend

class Absent(NumPyBackend):
    target, priority = "absent", 0
    def unavailable(self): return "there is no driver; pip install one"

class Shy(NumPyBackend):
    target, priority = "shy", -5
    def details(self): raise KeyError("secret")

@pluggy.HookimplMarker("hawk")
def hawk_backends(): return [Absent(), Shy()]
"""


def command(*arguments, stdout=subprocess.PIPE, **environment):
    return subprocess.run(
        [sys.executable, "-m", "eagle", *arguments],
        env={**os.environ, **environment},
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.fixture
def short_fall(monkeypatch, tmp_path):
    """Few enough steps for the interpreter."""
    monkeypatch.setattr(debris, "START", (0.0, 0.0, 300.0))
    monkeypatch.chdir(tmp_path)


def test_version_and_help(capsys):
    assert command("--version").stdout == f"eagle {eagle.__version__}\n"
    assert main([]) == 0
    assert re.search(r"demo +drop.*doctor +list.*cache +show", capsys.readouterr().out, re.S)


@pytest.mark.parametrize(
    "arguments", ["dance", "cache --clear", "cache purge", "demo --samples 0", "demo --samples 1.5"]
)
def test_bad_usage(arguments, capsys):
    with pytest.raises(SystemExit) as caught:
        main(arguments.split())
    assert caught.value.code == 2
    assert arguments.split()[-1] in capsys.readouterr().err


@pytest.mark.parametrize("samples", [1, 30])
def test_the_demo_maps_times_and_checks(short_fall, capsys, samples):
    assert main(["demo", "--samples", str(samples)]) == 0
    output = capsys.readouterr().out
    assert output.isascii()
    for expected in (f"{samples} landed", "@", "steps per second", "not the", "Python agrees"):
        assert expected in output


@pytest.mark.parametrize("gravity", [9.8101, float("nan")])
def test_the_demo_fails_if_python_disagrees(short_fall, monkeypatch, capsys, gravity):
    monkeypatch.setattr(debris, "GRAVITY", gravity)  # the kernel has frozen the true value
    assert main(["demo", "--samples", "3"]) == 1
    output, errors = capsys.readouterr()
    assert "but plain Python gives" in errors
    assert "agrees" not in output


def test_an_error_or_ctrl_c_is_one_line(short_fall, monkeypatch, capsys):
    monkeypatch.setenv("HAWK_NUM_THREADS", "many")
    assert main(["demo", "--samples", "3"]) == 1
    assert re.fullmatch(r"eagle demo: HAWK_NUM_THREADS is 'many'; .*\n", capsys.readouterr().err)

    def interrupt(count):
        raise KeyboardInterrupt

    monkeypatch.setattr(debris, "fragments", interrupt)
    assert main(["demo"]) == 130
    assert capsys.readouterr().err == "eagle demo: interrupted\n"


def test_a_closed_pipe_is_no_error_message():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        assert command("cache", stdout=pipe).stderr == ""


def test_the_doctor_lists_everything(monkeypatch, capsys):
    monkeypatch.setenv("HAWK_NUM_THREADS", "3")
    assert main(["doctor"]) == 0
    output = capsys.readouterr().out
    for row in ("numpy +hawk.interpreter from", "numpy +cpu, priority -1, ready", "threads +3"):
        assert re.search(row, output)
    assert str(Cache().folder) in output
    assert "correctly" in output
    assert ("install hawk-host" in output) == (len(discovery.offers()) == 1)


def test_the_doctor_says_what_to_install_when_only_the_interpreter_runs(monkeypatch, capsys):
    alone = [discovery.named("numpy")]
    monkeypatch.setattr(discovery, "offers", lambda: alone)
    assert main(["doctor"]) == 0
    assert re.search("far slower .*; install hawk-host", capsys.readouterr().out)


def test_the_doctor_explains_what_is_broken_and_carries_on(tmp_path):
    (info := tmp_path / "third-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: third\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[hawk]\ngone = not_there\nthird = third\n")
    (tmp_path / "third.py").write_text(BROKEN)
    done = command("doctor", PYTHONPATH=str(tmp_path), HAWK_NUM_THREADS="0")
    assert (done.returncode, done.stderr) == (1, "")
    for row in (
        "gone +broken: .*not_there.*; reinstall or remove it",
        "absent .*unavailable: there is no driver; pip install one",
        "no details: 'secret'",
        "failed +HAWK_NUM_THREADS is 0",
        "Check",
    ):
        assert re.search(row, done.stdout)


class Sound(NumPyBackend):
    target, priority = "sound", 0


class Unfused(NumPyBackend):
    """Loses what an fma adds."""

    target, priority = "unfused", 0

    def compile(self, program, cache):
        text = re.sub(r"fma\(([^,]+, [^,]+), .*?\)+", r"mul(\1)", to_text(program))
        return super().compile(parse(text), cache)


@pytest.mark.parametrize(("backend", "status"), [(Sound(), 0), (Unfused(), 1)])
def test_the_self_test_judges_each_available_backend(monkeypatch, capsys, backend, status):
    judge = discovery.named("numpy")
    absent = judge._replace(backend=type("Absent", (Sound,), {"target": "absent"})())
    offers = [judge._replace(backend=backend), absent, judge]
    monkeypatch.setattr(absent.backend, "unavailable", lambda: "there is no driver")
    monkeypatch.setattr(discovery, "offers", lambda: offers)
    assert main(["doctor", "--check"]) == status
    output = capsys.readouterr().out.partition("Self-test")[2]
    assert re.search("absent +is unavailable.*numpy +is the judge", output, re.S)
    wrong = r"unfused +FAILED.*\n +primitives/planes: .*'fma_f32_f32_f32_f32' differs"
    assert re.search(wrong if status else r"sound +passed all \d\d cases", output)


def test_cache_shows_and_clears_only_our_entries(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HAWK_CACHE_DIR", str(tmp_path))
    for key in "ab":
        Cache().fetch(key, lambda: bytes(2000))
    others = {tmp_path / "thesis.tex", tmp_path / "notes.hawk"}
    for path in others:
        path.write_text("not ours")
    assert [main(["cache"]), main(["cache", "clear"]), main(["cache"])] == [0] * 3
    assert capsys.readouterr().out.splitlines() == [
        f"{tmp_path}: 2 entries (4 kB), of at most 1,000 MB",
        f"Removed 2 entries (4 kB) from {tmp_path}",
        f"{tmp_path}: 0 entries (0 kB), of at most 1,000 MB",
    ]
    assert set(tmp_path.iterdir()) == others


def test_cache_says_when_its_folder_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    done = command("cache", HAWK_CACHE_DIR=str(tmp_path / "file/θ"), PYTHONIOENCODING="ascii")
    assert "cannot be written" in done.stdout
    assert (done.returncode, done.stderr) == (0, "")
