"""Writes random kernels whose values stay small, so that finite differences can judge them."""

import random

import numpy as np
from gradients.derivative_checks import Launcher, assert_same_bits, drawn

import hawk

SIGNATURE = (
    "x: Scalar, u: Vector[2], p: Param, k: Index, t: Table[Scalar], s: Series[Scalar], "
    "a: Mutable[Scalar], b: Mutable[Scalar], v: Mutable[Vector[2]], "
    "log_: Mutable[Series[Scalar]], sums: Mutable[Table[Scalar]]"
)
# `F` stands for any float, `B` for a bool and `I` for an index below 4. Where one side of a choice
# is NaN, or has an infinite slope, the other is taken.
FLOATS = (
    *("(F + F) / 2", "(F - F) / 2", "F * F", "F * F", "sin(2 * F)", "F / (2 + F)", "tanh(F + F)"),
    *("(F if B else F)", "where(B, F, F)", "min(F, F)", "abs(F)", "t[I]", "s[I]", "v[I % 2]"),
    *("(lambda q: where(q > 0.1, sqrt(q), q))(F)", "(lambda q: q if q < 0.2 else log(q) / 2)(F)"),
    *("norm(vec(F, F, 0.5)) / 2", "where(k >= 0, F, sqrt(0 * F))", "rng(5).uniform(F, 1.5) / 1.5"),
)
STATEMENTS = (
    *("V = F", "V = F", "V = (V + F) / 2", "V *= F", "a, b = b, F", "c, a = F, c"),
    *("v[I % 2] = F", "v = vec(F, v[0])", "sums[I] += F", "log_[I] = F"),
    "j = I; sums[j] = F + sums[j]",
)


class Writer:
    def __init__(self, seed):
        self.random, self.lines, self.counters = random.Random(seed), [], ["k"]
        # Reading back a series takes another way through the compiler than only writing it.
        self.floats = FLOATS + ("log_[I]",) * 3 * (seed % 4 == 0)

    def fill(self, form, depth=2):
        choice = self.random.choice

        def part(letter):
            if letter == "F" and depth and self.random.random() < 0.75:
                return f"({self.fill(choice(self.floats), depth - 1)})"
            if letter == "F":
                return choice(["a", "b", "c", "a", "b", "c", "x", "p", "u[0]", "u[1]", "v[1]"])
            if letter == "B":
                return self.fill(choice(["F < F + 0.01", "F > 0.45", "I == 1", "I < 2"]), 0)
            if letter == "I":
                return f"(({choice(self.counters)} + {choice(['1', 'k', '2'])}) % 4)"
            return choice("abc") if letter == "V" else letter

        return "".join(map(part, form))

    def write(self, level, form):
        self.lines.append("    " * level + self.fill(form))

    def block(self, level, in_loop, size=0):
        for _ in range(size or self.random.randint(1, 2)):
            kinds = ["plain"] * (1 + level) + ["exit"] * (1 if in_loop else level == 2)
            match self.random.choice(kinds + ["branch", "loop", "loop"] * (level < 4)):
                case "plain":
                    self.write(level, self.random.choice(STATEMENTS))
                case "exit":
                    self.write(level, "if B:")
                    ways = ["break", "continue"] * 3 * in_loop + ["return"]
                    self.write(level + 1, self.random.choice(ways))
                case "branch":
                    for header in ("if B:", "elif B:", "else:")[:: self.random.choice([1, 2, 3])]:
                        self.write(level, header)
                        self.block(level + 1, in_loop)
                case "loop":
                    self.loop(level)

    def loop(self, level):
        i = f"i{len(self.lines)}"
        if self.random.random() < 0.7:
            self.write(level, f"for {i} in range({self.random.choice(['I', 'k', 'I, 4'])}):")
        else:
            self.write(level, f"{i} = 0")
            self.write(level, f"while {i} < 1 or ({i} < 3 and B):")
            self.write(level + 1, f"{i} += 1")
        self.counters.append(i)
        self.block(level + 1, True, size=self.random.randint(1, 3))
        self.counters.pop()

    def text(self):
        has_mask = self.random.random() < 0.2
        self.lines.append(f"def generated({SIGNATURE}{', done: Terminated' * has_mask}):")
        self.write(1, "c, a, b, v = x * p, a * u[0], b * u[1], v * x")
        self.block(1, False, size=3)
        self.write(1, "b = (b + c) / 2")
        return "\n".join(self.lines)


def program(seed, n=11):
    text = Writer(seed).text()
    print(text)
    kernel = hawk.kernel(text)
    return Launcher(kernel, drawn(kernel, n, seed))


def assert_backend_agrees(derivative, target, dtype=np.float64):
    found, expected = (derivative.on(where, dtype).run() for where in (target, "numpy"))
    assert_same_bits(found, expected, sums=derivative.tables)
