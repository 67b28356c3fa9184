"""hawk compiles one sample's step, written in plain Python, for a whole ensemble.

>>> import numpy as np
>>> @kernel
... def scale(x: Scalar, a: Param, y: Mutable[Scalar]):
...     y = a * x
>>> scale(np.arange(3.0), 2.0)
array([0., 2., 4.])
"""

import importlib
from typing import TYPE_CHECKING

from hawk import errors as _errors
from hawk.errors import Fault, HawkError
from hawk.hints import (
    Bool,
    Complex,
    Index,
    Int32,
    Matrix,
    Mutable,
    Param,
    Quat,
    Scalar,
    Series,
    Table,
    Terminated,
    UInt32,
    Vector,
)
from hawk.kernels import Kernel, kernel, run
from hawk.system.threads import get_num_threads, set_num_threads
from hawk.system.version import __version__ as __version__

if TYPE_CHECKING:  # `__getattr__` imports these on first use
    from hawk import artifact as artifact
    from hawk import backend as backend
    from hawk import diff as diff
    from hawk import ext as ext
    from hawk import ir as ir
    from hawk import math as math
    from hawk import testing as testing
    from hawk.artifact.loading import load

__all__ = [
    "Bool",
    "Complex",
    "Fault",
    "HawkError",
    "Index",
    "Int32",
    "Kernel",
    "Matrix",
    "Mutable",
    "Param",
    "Quat",
    "Scalar",
    "Series",
    "Table",
    "Terminated",
    "UInt32",
    "Vector",
    "get_num_threads",
    "kernel",
    "load",
    "run",
    "set_num_threads",
]

_MODULES = ("artifact", "backend", "diff", "ext", "ir", "math", "testing")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]


if not TYPE_CHECKING:  # a checker would then take any name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f"hawk.{name}")
        if name == "load":
            return importlib.import_module("hawk.artifact.loading").load
        raise _errors.missing_attribute("module 'hawk'", name, __dir__(), _elsewhere(name))


def _elsewhere(name: str) -> str:
    if name in ("jit", "njit", "func"):
        return "write @hawk.kernel; a helper needs no decorator"
    if name in ("grad", "hessian", "jacobian", "jvp", "value_and_grad", "vjp"):
        return f"use hawk.diff.{name}"
    if name.lower().rstrip("1234567890") in ("float", "real", "int", "integer"):
        return "declare a float as Scalar, and an integer as Index"
    if name in ("deploy", "simulate"):
        return f"use eagle.{name}"
    is_math = name[:1] != "_" and name in importlib.import_module("hawk.math").__all__
    return f"use hawk.math.{name}" if is_math else ""
