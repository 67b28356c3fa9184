"""A random kernel gives the same bits in plain Python, on the interpreter and on each backend."""

import math  # noqa: F401  (a kernel's text sees this module's names)
import re
from dataclasses import dataclass, fields

import numpy as np  # noqa: F401
from hypothesis import strategies as st
from language.storage import in_memory_from

import eagle
import hawk
from differential import ensembles, forms
from differential.choices import Choices
from differential.forms import CONSTANTS
from differential.outcomes import Failure, assert_same
from differential.plain_python import PlainPython
from differential.routes import WIDTHS, Host, Interpreter, Rig
from differential.writer import Writer, mentioned

LIST, ARRAY, LONG = CONSTANTS.values()
# More than the rig's one block has threads, so that they are refilled. It is slow.
_MOST_ON_RIG = 170


NOISE = hawk.kernel("def noise(seed: Index, a: Scalar): return a * a * rng(seed).normal()")
NOISE_JVP, NOISE_VJP = hawk.diff.jvp(NOISE), hawk.diff.vjp(NOISE)
NOISE_PAIR = hawk.kernel("""
def pair(seed: Index, a: Scalar):
    assert NOISE_JVP(seed, 1.0, 0.5) == NOISE(seed, 1.0)
    return a + NOISE_VJP(seed, a, 1.0)
""")


def nonzero(divisor):
    """In a kernel the division itself faults."""
    return divisor


@dataclass(frozen=True, repr=False)
class Trial:
    text: str
    #: Of the arguments' values.
    seed: int = 0
    samples: int = 67
    #: For `simulate`. With 0 the kernel is called.
    max_steps: int = 0
    routes: tuple = (Host(),)
    #: A second round, with fmas and in this precision, which the interpreter judges.
    contracted: str | None = None
    #: Whether even vectors of two lie in memory, as large ones do.
    in_memory: bool = False
    #: More routes, for the first round alone.
    also: tuple = ()

    def __repr__(self):
        rest = ", ".join(f"{f.name}={getattr(self, f.name)!r}" for f in fields(self)[1:])
        return f'Trial(\n"""\\\n{self.text}\n""",\n{rest})'

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))

    @property
    def identity(self):
        return self.text

    def check(self):
        """Gives the labels of what it did, for the long run to count."""
        if not self.in_memory:
            return self._labels_of_check()
        with in_memory_from(2):
            return self._labels_of_check() | {"with its vectors in memory"}

    def _labels_of_check(self):
        header = re.search(r"def generated\(.*", self.text)[0]
        names = [
            n for n in mentioned(header, forms.DECLARATIONS) if n != "done" or not self.max_steps
        ]
        distinct = ensembles.distinct_samples(names, self.seed)
        among = [range(ensembles.DISTINCT)]
        labels = {"simulated" if self.max_steps else "called", "interpreter"}
        labels |= {route.label for route in self.routes + self.also}

        if mentioned(self.text, forms.BEYOND_PYTHON):
            python = None
        else:
            python = PlainPython(self.text, distinct, self.max_steps)
            labels.add("plain Python")
            if len(python.sound) < ensembles.DISTINCT:
                # A fault hides the other samples' results, so those run again by themselves.
                among.append(python.sound)
                labels.add("with a faulty sample")
        picked = (ensembles.places(some, self.samples, self.seed) for some in among)
        picked = [picks for picks in picked if picks is not None]
        if python:
            plain, routes = hawk.kernel(self.text, contract=False), self.routes + self.also
            self._round(plain, "float64", (Interpreter(), *routes), distinct, picked, python)
        if self.contracted or not python:
            precision = self.contracted or "float64"
            routes = self.routes if python else self.routes + self.also
            self._round(hawk.kernel(self.text), precision, routes, distinct, picked[-1:], None)
            labels.add(f"contracted {precision}")
        if "NOISE_" in self.text:
            labels.add("with a derivative that draws")
        if re.search(r"\[k\] = |flips", self.text):
            labels.add("with an update of a shared item")
        return labels

    def _round(self, kernel, precision, routes, distinct, picked, python):
        distinct = ensembles.in_precision(distinct, precision)
        interpreter, known = eagle.deploy(kernel, ("numpy",), scalar_type=precision), {}

        def expected(picks):
            if (key := picks.tobytes()) not in known:
                known[key] = python.outcome(picks) if python else run(interpreter, picks)
            return known[key]

        def run(plan, picks):
            return self._outcome(plan, ensembles.spread(distinct, picks), len(picks))

        judge = "Python" if python else f"the interpreter with fmas in {precision}"
        for route in routes:
            with route.entered():
                plan = eagle.deploy(kernel, route.targets, scalar_type=precision)
                for picks in picked:
                    picks = picks[:_MOST_ON_RIG] if route == Rig() else picks
                    assert_same(run(plan, picks), expected(picks), f"Beside {judge}, {route}")

    def _outcome(self, plan, arguments, samples):
        try:
            if self.max_steps:
                end = eagle.simulate(plan, **arguments, samples=samples, max_steps=self.max_steps)
                return {**end.state, "done": end.finished, "steps": end.sample_steps}
            result = plan.run(**arguments, samples=samples)
        except hawk.Fault as fault:
            assert "NOISE_JVP(seed" not in str(fault) and "another sample" not in str(fault), fault
            return Failure.of_fault(fault)
        written = {name: a for name, a in arguments.items() if ensembles.is_written(name)}
        returns = re.search(r"def generated.*return \S", self.text, re.DOTALL)
        return written | ({"result": result} if returns else {})


@st.composite
def trials(draw):
    choices = Choices(draw)
    way = choices.pick(["call"] * 5 + ["masked"] + ["simulate"] * 4)
    max_steps = choices.pick([5, 1, 3, 9]) if way == "simulate" else 0
    seed, samples = choices.below(100), choices.pick([67, 1, 7, 33, 130, 130, 300, 1100])
    size = choices.pick([2] * 10 + [3] * 13 + [5] * 12 + [8] * 4 + [16])
    # LLVM can take minutes over a large kernel that is forced far wider than the registers.
    widths = WIDTHS if size < 3 else WIDTHS[:-1]
    routes = [Host.chosen(choices, widths) for _ in range(1 + choices.chance(0.07))]
    routes += [Rig()] * choices.chance(0.1)
    contracted = choices.pick([None] * 20 + ["float32", "float32", "float64"])
    in_memory = choices.chance(0.2)
    text = Writer(choices, size, way).kernel()
    return Trial(text, seed, samples, max_steps, tuple(routes), contracted, in_memory)
