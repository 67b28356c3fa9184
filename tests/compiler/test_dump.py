"""`HAWK_DUMP` writes the IR after each pass, and each backend's text."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import eagle
import hawk
from hawk.backend import Cache, dump
from hawk.ir import Type, parse, to_text
from hawk.library import routines
from hawk.passes.pipeline import lower
from hawk.passes.schedule import single_launch
from hawk.testing.scratch import SORTING
from hawk_cuda import CudaBackend
from hawk_host.runtime import jit

STAGES = "given position extents params planes specialize sharing claims orders bounds"
STAGES += (
    " thinning fusion forwarding faults dead-code workspaces hoist expand dead-code hoist scopes"
)
FILES = [f"{i:02}-{stage}.ir" for i, stage in enumerate(STAGES.split())]
HALVE = "def halve(x: Mutable[Scalar]): x = x / 2"

#: Between them, these give every pass something to do.
BUSY = """
def busy(x: Mutable[Scalar], i: Index, k: Param, t: Mutable[Table[Scalar]], xs: Table[Scalar]):
    t[i], t[i + 1] = t[i + 1], t[i] + x
    for _ in range(i):
        x += exp(x * k) + interp(x, xs, xs) + rng(1).random() + sqrt(k) + hypot(x, 2.0) + x**2.5
"""
SMOOTH = """
def smooth(s: Mutable[Series[Scalar]]):
    for i in range(1, len(s)):
        s[i] = s[i] * s[i - 1]
"""
LARGE = """
def large(w: Param[Vector[70]], v: Vector[70]):
    half, twice = v / 2, v * 2
    return w @ (twice + 1) + half[3]
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HAWK_DUMP", str(tmp_path / "new" / "dump"))
    return tmp_path / "new" / "dump"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def lowered(program, precision=Type.F64):
    return lower(program, precision, frozenset({"scratch_new"}), routines)[0]


def test_every_stage_is_written_and_reads_back_as_a_verified_program(folder):
    changed = set()
    kernels = hawk.kernel(BUSY), hawk.kernel(LARGE), hawk.diff.vjp(hawk.kernel(SMOOTH))
    for program in (*(kernel.program for kernel in kernels), parse(SORTING)):
        given = single_launch(program)
        last, own = lowered(given), folder / f"{given.name}-f64-1"
        assert names_in(own) == FILES
        texts = [(own / name).read_text("utf-8") for name in FILES]
        assert [to_text(parse(text)) for text in texts] == texts
        assert (texts[0], texts[-1]) == (to_text(given), to_text(last))
        changed |= {name for name, a, b in zip(FILES[1:], texts, texts[1:], strict=False) if a != b}
    assert changed == {*FILES[1:]}


def test_the_hosts_text_follows_even_when_the_cache_has_its_code(folder, monkeypatch):
    assert hawk.kernel(HALVE)(np.array([3.0])) == 1.5
    monkeypatch.setattr(jit, "translate", None)  # so a second compile would fail
    assert hawk.kernel(HALVE)(np.array([5.0])) == 2.5
    assert names_in(folder) == ["halve-f64-1", "halve-f64-2"]
    for own in folder.iterdir():
        assert names_in(own) == [*FILES, "21-host.ll"]
        assert "@kernel(" in (own / "21-host.ll").read_text("utf-8")


def test_cuda_writes_its_llvm_ir_and_its_ptx_even_when_the_cache_has_that(folder):
    for count in (1, 2):
        executable = CudaBackend().compile(lowered(hawk.kernel(HALVE).program), Cache())
        own = folder / f"halve-f64-{count}"
        assert names_in(own) == [*FILES, "21-cuda.ll", "22-cuda.ptx"]
        assert "@kernel(" in (own / "21-cuda.ll").read_text("utf-8")
        assert (own / "22-cuda.ptx").read_bytes() == executable.module.ptx


def test_each_precision_and_each_way_to_run_has_its_own_subfolder(folder):
    kernel = hawk.kernel(HALVE)
    kernel(np.ones(2)), kernel(np.ones(2, np.float32)), eagle.simulate(kernel, [1.0], max_steps=2)
    assert names_in(folder) == ["halve-f32-1", "halve-f64-1", "halve-f64-2"]
    assert "loop(" in (folder / "halve-f64-2" / FILES[0]).read_text("utf-8")


def test_threads_and_processes_overwrite_nothing(folder, run_script):
    text = "program same {{ result y: i64 store y[0] = i64({}) }}"
    script = f"""
        import sys
        from hawk.backend import dump
        from hawk.ir import parse
        for number in range(int(sys.argv[1]), int(sys.argv[1]) + 20):
            dump(parse({text!r}.format(number)), "number", str(number))
    """
    with ThreadPoolExecutor(6) as pool:
        others = [pool.submit(run_script, script, "100")]
        for number in range(100):
            others.append(pool.submit(dump, parse(text.format(number)), "number", str(number)))
    assert [other.result() for other in others] == ["", *[None] * 100]
    found = {int((own / "01-number").read_text("utf-8")): own for own in folder.iterdir()}
    assert sorted(found) == [*range(120)]
    for number, own in found.items():
        assert f"i64({number})" in (own / "00-given.ir").read_text("utf-8")


@pytest.mark.parametrize("name", ["../up", "/root", "..", "a\\b:c", "", "\0\n\ud800", "é" * 999])
def test_a_name_cannot_leave_the_folder(folder, name):
    lowered(parse(f"program {json.dumps(name)} {{ }}"))
    (own,) = folder.iterdir()
    assert names_in(own) == FILES and names_in(folder.parent) == ["dump"]
    assert parse((own / FILES[-1]).read_text("utf-8")).name == name


def test_a_backends_text_follows_the_variable_and_outlives_a_clearing(folder, monkeypatch):
    program = lowered(hawk.kernel(HALVE).program)
    folder.rename(folder.with_name("old"))
    dump(program, "a.c", "é")
    assert (folder / "halve-f64-1/21-a.c").read_text("utf-8") == "é"
    monkeypatch.setenv("HAWK_DUMP", str(other := folder.with_name("other")))
    dump(program, "b.c", b"")
    assert names_in(other / "halve-1") == ["00-given.ir", "01-b.c"]
    monkeypatch.setenv("HAWK_DUMP", "")
    dump(program, "c.c", "")
    assert not [*folder.parent.rglob("*c.c")]


@pytest.mark.parametrize("place", ["file", "file/dump"])
def test_a_folder_that_cannot_be_written_is_an_error_whose_remedy_works(
    tmp_path, monkeypatch, place
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HAWK_DUMP", str(tmp_path / place))
    kernel = hawk.kernel(HALVE)
    with pytest.raises(OSError, match=r"HAWK_DUMP is .*file.* cannot be written.*unset") as error:
        kernel(np.array([3.0]))
    assert isinstance(error.value, hawk.HawkError)
    monkeypatch.delenv("HAWK_DUMP")
    assert kernel(np.array([3.0])) == 1.5


def test_without_the_variable_no_text_is_made(monkeypatch):
    monkeypatch.setattr("hawk.ir.dumping.to_text", None)
    assert hawk.kernel(HALVE)(np.array([3.0])) == 1.5


def test_a_kernel_that_writes_no_table_loads_no_pass_for_that(run_script):
    output = run_script(f"""
        import sys
        import eagle, hawk
        eagle.simulate(hawk.kernel({HALVE!r}), [1.0], max_steps=1)
        print([name for name in sys.modules if "sharing." in name or "autodiff" in name])
    """)
    assert output == "[]\n"


def test_the_manual_names_the_files_as_they_are():
    manual = (Path(__file__).parents[2] / "docs/running.md").read_text("utf-8")
    named = set(re.findall(r"\d\d-[a-z-]+\.(?:ir|ll|ptx)", manual))
    assert named and named <= {*FILES, "21-host.ll", "21-cuda.ll", "22-cuda.ptx"}
