"""Runs a kernel's text as it stands, one sample at a time, and looks at its locals at the end."""

import ast
import functools
import math
import traceback
from fractions import Fraction

import numpy as np

import eagle
import hawk
import hawk.math
from differential import forms
from differential.ensembles import DISTINCT, is_per_sample, is_written
from differential.outcomes import Failure

_KINDS = AssertionError, ZeroDivisionError, LookupError, NameError, OverflowError, ValueError


def _nonzero(divisor):
    if divisor == 0:
        raise ZeroDivisionError
    return divisor


def _fma(a, b, c):
    if not (math.isfinite(a) and math.isfinite(b) and a and b):
        return np.float64(a) * b + c
    if not math.isfinite(c):
        return np.float64(c)
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return np.float64(float(exact))
    except OverflowError:
        return np.float64(math.inf if exact > 0 else -math.inf)


def _sum(items):
    """From left to right, which Python's is only up to 3.11."""
    return functools.reduce(lambda total, item: total + item, items, 0)


@functools.cache
def _alone(name, arity):
    a = "xy"[:arity]
    text = f"def alone({', '.join(f'{x}: Scalar' for x in a)}): return {name}({', '.join(a)})"
    return eagle.deploy(hawk.kernel(text), targets=("host",))


def _elementary(name, *operands):
    return _alone(name, len(operands)).run(*(np.array([x], float) for x in operands))[0]


class PlainPython:
    """Knows how each distinct sample ends, and so how any ensemble of them does."""

    def __init__(self, text, distinct, max_steps):
        tree, self._final, self._sample, self._step = ast.parse(text), {}, 0, 0
        function = tree.body[-1]
        function.body = [ast.Try(function.body, [], [], ast.parse("final.update(locals())").body)]
        names = {name: getattr(hawk, name) for name in hawk.__all__} | forms.CONSTANTS
        names |= {name: getattr(hawk.math, name) for name in ("vec", "atomic_min", "atomic_max")}
        names |= {name: functools.partial(_elementary, name) for name in forms.UNARY + forms.BINARY}
        names |= {"np": np, "math": math, "nonzero": _nonzero, "fma": _fma, "sum": _sum}
        names |= {"step_index": lambda: self._step, "sample_index": lambda: self._sample}
        names["final"] = self._final
        exec(compile(ast.fix_missing_locations(tree), "<plain>", "exec"), names)
        self._function, self._distinct, self._max_steps = names["generated"], distinct, max_steps
        self._ends, self._errors = {}, {}
        for sample in range(DISTINCT):
            self._sample = sample
            try:
                with np.errstate(all="ignore"):
                    self._ends[sample] = self._run_sample()
            except _KINDS as error:
                self._errors[sample] = error
        #: The samples that raise nothing.
        self.sound = list(self._ends)

    def _run_sample(self):
        now = {
            name: (array[..., self._sample][()] if is_per_sample(name) else array).copy()
            for name, array in self._distinct.items()
        }
        if "own" in now:
            now["own"] = {self._sample: now["own"]}
        if self._max_steps:
            now["done"] = False
        extra = {}
        for step in range(0 if now.get("done") else self._max_steps or 1):
            self._step = step
            if (result := self._function(**now)) is not None:
                extra["result"] = np.array(result)
            for name in now.keys() & {*forms.OUTPUTS, "age", "done"}:
                dtype = bool if name == "done" else self._distinct[name].dtype
                now[name] = np.array(self._final[name], dtype)[()]
            if now.get("done"):
                break
        if self._max_steps:
            extra["steps"] = np.int64(self._step + 1)
        if "own" in now:
            now["own"] = now["own"][self._sample]
        return {name: value for name, value in now.items() if is_written(name)} | extra

    def outcome(self, picks):
        """That of the ensemble that has the distinct sample `picks[i]` at each place `i`."""
        for place in np.flatnonzero(np.isin(picks, list(self._errors)))[:1]:
            error = self._errors[picks[place]]
            frames = traceback.extract_tb(error.__traceback__)
            line = [frame.lineno for frame in frames if frame.filename == "<plain>"][-1]
            return Failure.of(error, int(place), line)
        used, places, counts = np.unique(picks, return_inverse=True, return_counts=True)
        outcome = {}
        for name in self._ends[used[0]]:
            ends = np.stack([self._ends[i][name] for i in used], axis=-1)
            if name in ("tally", "mass"):
                start = self._distinct[name]
                outcome[name] = start + ((ends - start[:, None]) * counts).sum(-1)
            elif name == "flips":
                start = self._distinct[name]
                odd = (ends ^ start[:, None])[:, counts % 2 == 1]
                outcome[name] = start ^ np.bitwise_xor.reduce(odd, axis=-1)
            elif name in ("least", "peak"):
                outcome[name] = ends.min(-1) if name == "least" else ends.max(-1)
            else:
                outcome[name] = ends[..., places]
        return outcome
