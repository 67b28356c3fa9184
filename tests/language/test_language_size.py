"""Long kernels are right, and the work of compiling one grows as its text does."""

import sys

import numpy as np
import pytest

import hawk
from hawk.ir import Loop, Type, walk
from hawk.library import routines
from hawk.passes.pipeline import lower

HEADER = "def f(x: Scalar, m: Index):\n y = x\n"


def repeated(template, count):
    return "".join(template.replace("#", str(k)) for k in range(count))


def nested(count):
    """Loops whose accumulators all start as integers, and so are all evaluated again."""
    depth = count // 10
    down = [f"{' ' * k}s{k} = 0\n{' ' * k}for _ in range(m > 0):\n" for k in range(1, depth + 1)]
    up = [f"{' ' * k} s{k} += {'x' if k == depth else f's{k + 1}'}\n" for k in range(depth, 0, -1)]
    return "".join(down + up) + " y += s1\n"


EXIT = "  t# = y * 0.5 + #\n  if t# > 9 * m:\n   {}\n  y = t#\n"
BODIES = {
    "doubling": lambda n: repeated(" y = (y + y) * 0.5\n", n),
    "statements": lambda n: repeated(" y = y * 0.5 + #\n", n),
    "sum": lambda n: " y = y" + repeated(" + x * #", n) + "\n",
    "ifs": lambda n: repeated(" if y > # - m:\n  y = y * 0.5\n", n),
    "returns": lambda n: repeated(" t# = y + #\n if t# > 9 * m:\n  return t#\n y = t#\n", n),
    "elifs": lambda n: " if m < 0:\n  y = 0.0\n" + repeated(" elif m == #:\n  y = t# = x * #\n", n),
    "choices": lambda n: " y = " + repeated("x * # if m == # else ", n) + "y\n",
    "ands": lambda n: " y += " + repeated("m != # + 9 and ", n) + "x > 0\n",
    "loops": lambda n: repeated(" for i# in range(m % 3):\n  y = y * 0.5 + i#\n", n),
    "breaks": lambda n: " for _ in range(m % 3):\n" + repeated(EXIT.format("break"), n),
    "continues": lambda n: " for _ in range(m % 3):\n" + repeated(EXIT.format("continue"), n),
    "asserts": lambda n: repeated(" y += 1\n assert y > -#.5\n", n),
    "helpers": lambda n: repeated(" y = helper#(y)\n", n),
    "nested loops": nested,
}


def text_of(name, count):
    helpers = repeated("def helper#(a): return a * 0.5 + #\n", count * (name == "helpers"))
    return f"{helpers}{HEADER}{BODIES[name](count)} return y\n"


def calls_to_compile(text):
    count = 0

    def profile(frame, event, argument):
        nonlocal count
        count += event == "call"

    previous = sys.getprofile()
    sys.setprofile(profile)
    try:
        lower(hawk.kernel(text).program, Type.F64, frozenset(), routines)
    finally:
        sys.setprofile(previous)
    return count


@pytest.mark.parametrize("name", BODIES)
def test_three_times_the_text_is_about_three_times_the_work(name):
    calls_to_compile(text_of(name, 10))  # imports and routines come once
    small, large = (calls_to_compile(text_of(name, count)) for count in (40, 120))
    # A loop's body is evaluated once more for each loop around it that widens a type.
    assert large < small * (9 if name == "nested loops" else 3.8)


SIZES = dict.fromkeys(BODIES, 40) | {"statements": 3000, "sum": 600, "elifs": 300, "choices": 300}


@pytest.mark.parametrize("name", SIZES)
def test_a_long_kernel_is_right(name):
    text, names = text_of(name, SIZES[name]), vars(hawk).copy()
    exec(text, names)
    x, m = [0.3, 1.5, 2.0, 7.25, 0.1], [0, 1, 2, 7, 200]
    kernel = hawk.kernel(text, contract=False)
    assert kernel(x, m).tolist() == list(map(names["f"], x, m))
    assert len(list(walk(kernel.program.body))) < 12 * SIZES[name]


@pytest.mark.parametrize(
    "loop",
    [
        "for k in range(50_000)",
        "for k in weights",
        "for k in weights.tolist()",
        "for _, k in enumerate(range(50_000))",
        "for k, _ in zip(reversed(weights[::-1]), weights)",
    ],
)
def test_a_long_constant_loop_stays_rolled(loop):
    count = 50_000 if loop == "for k in range(50_000)" else 2_000
    loop, weights = loop.replace("50_000", str(count)), np.arange(float(count))
    kernel = hawk.kernel(f"{HEADER} {loop}:\n  y += k\n return y")
    statements = list(walk(kernel.program.body))
    assert len(statements) < 10 and any(isinstance(statement, Loop) for statement in statements)
    assert kernel([0.5], 0).tolist() == [0.5 + weights.sum()]


def test_short_loops_do_not_multiply_when_they_nest():
    loops = "".join(f"{' ' * level}for _ in range(3):\n" for level in range(1, 13))
    kernel = hawk.kernel(f"{HEADER}{loops}{' ' * 13}y += 1\n return y")
    assert len(list(walk(kernel.program.body))) < 400
