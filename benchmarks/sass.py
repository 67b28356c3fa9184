"""With no GPU: what NVIDIA's assembler makes of the rows' kernels, beside nvcc's of the peer's."""

import argparse
import ast
import contextlib
import heapq
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks import with_eagle, workloads
from hawk.backend import Cache
from hawk.library import routines
from hawk.passes.pipeline import lower
from hawk.running import deployment
from hawk_cuda import CudaBackend

#: Each row, and which of the kernels that it compiles is shown.
ROWS = dict.fromkeys(workloads.ENSEMBLES, 0) | {"gradient": -1, "lorenz": 0, "forkjoin": 0}
_TOOLS = ("nvcc", "ptxas", "nvdisasm")
_FLOAT64 = re.compile(r"D(ADD|MUL|FMA|SETP)\b")


class Instruction(NamedTuple):
    text: str
    following: tuple[int, ...]


def _output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True)


def ours(row):
    """The PTX of a program that the row compiles when it runs on the host."""
    with mock.patch.object(deployment, "compile_program", wraps=deployment.compile_program) as spy:
        getattr(with_eagle, row)(**workloads.inputs(row, 8))()
    program, _, precision, _ = spy.call_args_list[ROWS[row]].args
    backend = CudaBackend()
    lowered, _ = lower(program, precision, backend.native, routines)
    return backend.compile(lowered, Cache()).module.ptx


def peers(folder, architecture):
    """The PTX that nvcc makes of the peer's kernels."""
    # The source is read, since its module cannot be imported without CuPy.
    module = ast.parse(Path(__file__).with_name("with_cupy.py").read_text(encoding="utf-8"))
    (source,) = (s.value.value for s in module.body if ast.unparse(s).startswith("SOURCE ="))
    (folder / "peer.cu").write_text(source, encoding="utf-8")
    _output("nvcc", f"-arch={architecture}", "-ptx", folder / "peer.cu", "-o", folder / "peer.ptx")
    return (folder / "peer.ptx").read_bytes()


def parsed(listing):
    """The instructions, each with those that may run next. A call is a slow path, and ends one."""
    texts, labels = [], {}
    for label, text in re.findall(r"^(\.L\w+):|^\s+/\*\w+\*/\s+(.*?) *;", listing, re.M):
        if label:
            labels[label] = len(texts)
        else:
            texts.append(text)
    code = []
    for place, text in enumerate(texts):
        jumps = [labels[name] for name in re.findall(r"\bBRA\b.*`\((\.L\w+)\)", text)]
        ends = re.match(r"BRA `|EXIT|RET|CALL", text) or place + 1 == len(texts)
        if not ends:
            jumps.append(place + 1)
        code.append(Instruction(text, tuple(jumps)))
    return code


def _shortest_path(code, top, bottom):
    pending, seen = [(0, top, ())], set()
    while pending:
        length, place, path = heapq.heappop(pending)
        if place not in seen:
            seen.add(place)
            path = (*path, code[place].text)
            if place == bottom:
                return path
            for following in code[place].following:
                if place < following <= bottom:
                    heapq.heappush(pending, (length + 1, following, path))
    return ()


def _float64(path):
    return sum(bool(_FLOAT64.search(text)) for text in path)


def hot_path(code):
    """Of the shortest way round each loop, the one with the most float64 arithmetic."""
    paths = (
        _shortest_path(code, top, bottom)
        for bottom, instruction in enumerate(code)
        for top in instruction.following
        if top < bottom
    )
    return max(paths, key=lambda path: (_float64(path), -len(path)), default=())


def show(name, ptx, folder, architecture):
    source, binary = folder / f"{name}.ptx", folder / f"{name}.cubin"
    source.write_bytes(ptx)
    log = _output("ptxas", f"-arch={architecture}", "-v", source, "-o", binary).stderr
    listing = _output("nvdisasm", "-c", binary).stdout
    source.with_suffix(".sass").write_text(listing, encoding="utf-8")
    path = hot_path(parsed(listing))
    source.with_suffix(".hot").write_text("\n".join([*path, ""]), encoding="utf-8")
    registers, spills, local = (
        sum(map(int, re.findall(rf"(\d+) {what}", log)))
        for what in ("registers", "bytes spill", "bytes stack frame")
    )
    # If every loop can skip its arithmetic, the shortest way round says nothing.
    counts = (_float64(path), len(path) - _float64(path)) if _float64(path) else "--"
    print(f"{name:10}", *(f"{n:>10}" for n in (registers, spills, local, *counts)), flush=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sass", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--out", type=Path, help="a folder to keep the listings in")
    options = parser.parse_args(arguments)
    if missing := [tool for tool in _TOOLS if not shutil.which(tool)]:
        raise SystemExit(f"put NVIDIA's {', '.join(missing)} on PATH; the CUDA toolkit has them")
    place = contextlib.nullcontext(options.out) if options.out else tempfile.TemporaryDirectory()
    with place as name:
        (folder := Path(name)).mkdir(parents=True, exist_ok=True)
        print(_output("ptxas", "--version").stdout.splitlines()[-2], "for", options.arch)
        print(" " * 10, *(f"{t:>10}" for t in ("registers", "spills", "local", "float64", "other")))
        show("nvcc", peers(folder, options.arch), folder, options.arch)
        for row in options.rows:
            show(row, ours(row), folder, options.arch)


if __name__ == "__main__":
    main()
