"""Turns C into a loaded library, through the system's compiler and hawk's cache."""

import ctypes
import functools
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

from hawk import HawkError
from hawk.backend import Cache

# Integers must wrap, and the compiler may make no fma of its own.
_FLAGS = "-std=c11", "-O1", "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-shared", "-fPIC"


class CompilerError(HawkError, RuntimeError):
    """The C compiler is missing, or has failed."""


def command() -> str:
    return os.environ.get("CC") or "cc"


@functools.cache
def version(compiler: str) -> str:
    return _run(compiler, "--version")


def load(source: str, cache: Cache) -> ctypes.CDLL:
    """Compiles some C, or takes its library from the cache, and loads that."""
    compiler = command()
    key = repr([compiler, version(compiler), _FLAGS, platform.platform(), source])
    with tempfile.TemporaryDirectory(prefix="hawk-c-") as folder:
        library = Path(folder, "kernel.so")

        def build() -> bytes:
            _run(compiler, *_FLAGS, "-o", str(library), "-xc", "-", "-lm", text=source)
            return library.read_bytes()

        library.write_bytes(cache.fetch(key, build))
        return ctypes.CDLL(str(library))  # once it is loaded, its file may go


def _run(compiler: str, *arguments: str, text: str = "") -> str:
    """Runs the compiler with `text` as its input, and gives its output."""
    remedy = "install GCC or Clang with the C library's headers, or name one in the variable CC"
    try:
        words = [*shlex.split(compiler), *arguments]
        done = subprocess.run(words, input=text, capture_output=True, text=True, errors="replace")
    except (OSError, ValueError) as error:
        raise CompilerError(f"the compiler {compiler!r} does not run ({error}); {remedy}") from None
    if done.returncode:
        raise CompilerError(f"the compiler {compiler!r} failed; {remedy}\n{done.stderr}".strip())
    return done.stdout
