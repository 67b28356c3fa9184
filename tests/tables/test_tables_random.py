"""Random kernels that scatter, change a series and fault among branches, loops and early exits."""

import random

import numpy as np
import pytest

import eagle
import hawk

HEADER = (
    "def k(i: Index, p: Param[Index], t: Table[Index], s: Mutable[Series[Index]], "
    "h: Mutable[Table[Index]], top: Mutable[Table[Index]]):"
)
LENGTH = 5


def source_of(seed):
    rng = random.Random(seed)

    def number(depth=2):
        if not depth or rng.random() < 0.3:
            return rng.choice(["a", "b", "i", "i", "p", "1", "3", "len(t)"])
        x, y = number(depth - 1), number(depth - 1)
        forms = [f"t[{index(x)}]", f"s[{index(x)}]", f"({x} + {y})", f"({x} * 7 + {y}) % 23"]
        return rng.choice([*forms, f"(s[{x}] if {x} < len(s) else {y})"])

    def index(x):
        return f"({x}) % {LENGTH + (rng.random() < 0.05)}"  # now and then it may fault

    def block(depth, in_loop):
        return [
            f"    {line}" for _ in range(rng.randint(1, 3)) for line in statement(depth, in_loop)
        ]

    def statement(depth, in_loop):
        x, y, kind = number(), number(), rng.randrange(11 if depth else 6)
        if kind < 5:
            place = index(x)
            changes = f"h[{place}] += {y}", f"atomic_max(top, {place}, {y})"
            return [[f"a = {x} % 29", f"b = {x} % 31", f"s[{place}] = {y} % 19", *changes][kind]]
        if kind == 5:
            exits = ["break", "continue"] * in_loop + ["return b"]
            return [f"if {x} % 4 == 1: {rng.choice(exits)}"]
        if kind < 8:
            return [f"if {x} < {y}:", *block(depth - 1, in_loop), "else:", *block(0, in_loop)]
        loops = [f"range({x} % 7)", "range(p)", "range(2)", "s", "reversed(t)", "range(i)"]
        return [f"for b in {rng.choice(loops)}:", *block(depth - 1, True)]

    body = [line for _ in range(2) for line in block(3, False)]
    return "\n".join([HEADER, "    a = b = 0", *body, "    return a"])


@pytest.mark.parametrize("seed", range(8))
def test_every_backend_does_what_python_does(seed, monkeypatch):
    text, rng, n = source_of(seed), np.random.default_rng(seed), 150
    i, t, s = (rng.integers(12, size=size) for size in (n, LENGTH, (LENGTH, n)))
    names = {name: getattr(hawk, name) for name in hawk.__all__}
    names["atomic_max"] = hawk.math.atomic_max
    exec(text, names)
    wanted, results, faults = [s.copy(), *np.zeros((2, LENGTH), int)], [], []
    for sample in range(n):
        try:
            results.append(names["k"](i[sample], 3, t, wanted[0][:, sample], *wanted[1:]))
        except IndexError:
            faults.append(sample)

    kernel = hawk.kernel(text)
    monkeypatch.setenv("HAWK_HOST_VECTORS", ["", "2x3", "8x2"][seed % 3])
    for target in ("numpy", "host"):
        state, plan = [s.copy(), *np.zeros((2, LENGTH), int)], eagle.deploy(kernel, (target,))
        try:
            assert plan.run(i, 3, t, *state).tolist() == results, text
        except hawk.Fault as fault:
            assert [fault.sample] == faults[:1], text
        for found, array in zip(state, wanted, strict=True):
            assert np.array_equal(found, array), text
