"""What a kernel cannot do is refused at decoration, with its place and what to write instead."""

import collections
import itertools
import math
import random
import textwrap

import numpy as np
import pytest

import hawk
from hawk import Mutable, Scalar, Vector

HEADER = (
    "def f(x: Scalar, n: Index, b: Bool, v: Vector[3], y: Mutable[Scalar], k: Mutable[Index],"
    " w: Mutable[Vector[3]], done: Terminated):\n"
)
LIST, ARRAY, TABLE = [1.0, 2.0], np.arange(3.0), {"a": 1.0}
ROOT, GENERATOR = math.sqrt, itertools.count()


class Pair(collections.namedtuple("Pair", "a b")):
    @property
    def either(self):
        return self.a or self.b

    @property
    def tied(self):
        return self.a == self.b


def doubled(u):
    u *= 2
    return u


def zeroed(u):
    u[0] = 0


def yields():
    yield 1


@hawk.kernel
def writes(a: Mutable[Scalar]):
    a += 1


# The line at fault is the last, or the one before a `!`.
REFUSED = {
    "x = 1.0": "'x' is read-only; declare it Mutable[Scalar]",
    "v[0] = 1.0": "declare it Mutable[Vector[3]]",
    "for n in range(3): pass": "'n' is read-only",
    "k = x": "use int(x)",
    "k /= 2": "// in place of /",
    "k = 2**63": "does not fit int64",
    "k = -(10**5000)": "an integer of 16610 bits",
    "k = 10**10**10": "too large; use a float",
    "y = 10**400": "too large for a float",
    "done = x": "write a comparison",
    "y = v": "give it one number",
    "y = None": "cannot hold None",
    "y = 'text'": "cannot hold a string",
    "y = x * 1j": "declare it Complex",
    "w = x": "give it 3 numbers",
    "w = v[:2]": "give it 3 numbers",
    "w = v + vec(1, 2)": "give them the same length",
    "w[0] = v": "one item cannot hold",
    "y = v[:0].max()": "a number or a vector is needed",
    "y = v[3]": "out of bounds",
    "y = v[x]": "an index must be an integer",
    "y = v[b]": "use int(x)",
    "y = (1.0, x)[:n][0]": "must be a constant",
    "y = x[0]": "a kernel sees one sample",
    "y = len(x)": "a kernel sees one sample",
    "y = v.x": "index it",
    "y = xx": "did you mean 'x'?",
    "y = math.sine(x)": "did you mean 'sin'?",
    "y = random.random()": "cannot call 'random'",
    "y = np.unique(v)[0]": "use hawk.math or a plain Python helper",
    "y = math.ulp(x)": "must be a constant",
    "y = ROOT(x, x)": "takes 1 argument, not 2",
    "y = n (x)": "is an operator missing?",
    "a = [x],\ny = a(x)": "is an operator missing?",
    "y = doubled(x, x)": "cannot be called like this",
    "y = x & 1": "need integers or bools",
    "done = ~b": "write 'not x'",
    "w = (v > 0) + (v > 1)": "write |",
    "y = (x, x) * 2.0": "vec(...)",
    "y = min(v, v)": "use minimum and maximum",
    "if v > 0: pass": "use any(...) or all(...)",
    "if x is y: pass": "use ==",
    "if v.copy() is v: pass": "use ==",
    "if n in [(1, 2)]: pass": "a number is needed",
    "if range(n): pass": "known only at run time",
    "done = range(n) == range(2)": "must be a constant",
    "done = f'{x}' == '1.0'": "must be a constant",
    "done = isinstance(range(n), range)": "cannot test a run-time value",
    "for i in range(x): pass": "range takes one to three integers",
    "for i in n: pass": "use range(...)",
    "for i in GENERATOR: pass": "use a tuple or a list",
    "for i in enumerate(range(10**12)): pass": "loop over a plain range",
    "y = sum(range(n))": "write one",
    "a = [i for i in range(10**6)]": "the limit is 20,000",
    "a = [q for q in v if q > 0]": "'a if test else b'",
    "a = {q for q in v}": "build a tuple or a list",
    "a, c = v": "does not unpack into 2 names",
    "if b: a = x\ny = a": "not assigned on every path",
    "y = a\n!a = 1": "is read before it is assigned",
    "for i in range(n):\n if b: a = x\ny = a": "give it one before the loop",
    "a = x\nif b: a = v\ny = a": "make the two alike",
    "a = None\nwhile y < 3:\n y += 1 if a is None else a\n! a = x": "make the two alike",
    "y = x if b else None": "make the two alike",
    "LIST[0] = x": "use a vector, or assign a new list",
    "LIST.append(x)": "use a vector, or assign a new list",
    "ARRAY[0] = x": "change a local copy",
    "TABLE['a'] = x": "cannot be assigned",
    "a = {'p': x}\nc = a\nc |= {'p': y}": "assign a new value",
    "math.pi = 3": "use a local name",
    "a = []\nif b: a.append(x)": "outside any run-time branch",
    "a = []\nfor i in range(n): a.append(x)": "outside any run-time branch",
    "a = [x]\nfor q in a:\n! a.append(q)": "loop over a copy",
    "a = c = [x]\nif b: a = [y]\nc[0] = 1.0": "a list can change only",
    "a = c = [x]\nfor i in range(n): a = [y]\nc[0] = 1.0": "a list can change only",
    "a = [x]\nfor i in range(99): c = a\na[0] = 1.0": "a list can change only",
    "a = [[1.0], [2.0]]\nc = a[n]\na[0][0] = x": "a list can change only",
    "a = zip(v, v)\nc = list(a)\nd = list(a)": "wrap it in list(...)",
    "a = reversed(v)\nfor i in range(n): y += sum(a)": "wrap it in list(...)",
    "a = (q * y for q in v)": "write a list",
    "for i, p in enumerate(q * y for q in v): y += p": "write a list",
    "doubled(w)": "assign what this returns",
    "writes(y)": "assign what it returns",
    "y = yields()": "return a tuple",
    "def g(a): return g(a - 1) if a > 0 else a\n!y = g(x)": "write a loop",
    "raise": "write 'raise ValueError",
    "raise 'no'": "not a string; write 'raise ValueError",
    "raise SystemExit(1)": "is no Exception",
    "raise ExceptionGroup('no', [])": "raise a plainer class",
    "try: pass\n!except Exception: pass": "test for the case with 'if'",
    "with open('name'): pass": "put it around the call",
    "import os": "import above the kernel",
    "global LIST": "use a Mutable",
    "match n:\n case int(): pass": "its declaration fixes its type",
    "match x, x:\n case tuple(a, b): pass": "name them, as in",
    "match v:\n case [p, q, r]: pass": "match tuple(v)",
    "match v:\n case 1: pass": "match an item",
    "del x": "leave it out",
    "class A: pass": "move it above the kernel",
    "print(f'{x:d}')": "format code 'd'",
    "print(f'{x:{n}}')": "must be a constant",
}


def refusal(text):
    with pytest.raises(hawk.HawkError) as caught:
        hawk.kernel(text)
    return caught.value


@pytest.mark.parametrize("body", REFUSED)
def test_a_refusal_shows_the_line_and_a_remedy(body):
    before = body.partition("\n!")[0].splitlines()
    error = refusal(HEADER + textwrap.indent(body.replace("\n!", "\n"), "    "))
    first, second, *_ = str(error).splitlines()
    assert first.startswith("<kernel text") and f">:{len(before) + 1}: " in first
    assert REFUSED[body] in first
    assert second == f"    {before[-1].strip()}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def f(x): pass", "'x' has no declaration"),
        ("def f(x: float): pass", "annotated float, which is no declaration"),
        ("def f(x: Mutable): pass", "write it as Mutable[Scalar]"),
        ("def f(x: Vector): pass", "write it as Vector[3]"),
        ("def f(x: Vector[0]): pass", "a whole number"),
        ("def f(x: 'Scaler'): pass", "'Scaler' is not defined"),
        ("def f(x: 'a b'): pass", "SyntaxError"),
        ("def f(x: Scaler): pass", "define or import it in the text"),
        ("def f(*x: Scalar): pass", "declare each parameter by name"),
        ("def f(a: Terminated, b: Terminated): pass", "second Terminated"),
        ("def f(x: Scalar): yield x", "generator"),
        ("def f(x: Scalar): return 'text'", "cannot return a string"),
        ("def f(x: Scalar): return x, None", "cannot return None"),
        ("def f(x: Scalar): return {1: x}", "cannot return a dict"),
        ("def f(x: Scalar):\n if x > 0: return x", "None on one path and a float on another"),
        ("def f(x: Scalar) pass", "expected ':'"),
        ("def f(x: Scalar, a: Param = 1 / 0): pass", "ZeroDivisionError"),
        ("x = 1", "defines no function"),
        ("def f(x: Scalar): return '\0'", "null bytes"),
        pytest.param("def f(x: Scalar): return " + "-" * 900 + "x", "too deeply", id="deep"),
    ],
)
def test_a_bad_definition_is_refused(text, words):
    first = str(refusal(text)).splitlines()[0]
    assert ">:1: " in first and words in first


@pytest.mark.parametrize("thing", [3, math.sin, np.sin, Pair, b"def f(): pass"])
def test_only_functions_and_text_become_kernels(thing):
    with pytest.raises(TypeError, match="takes a Python function or its source text"):
        hawk.kernel(thing)


def test_a_refusal_in_a_helper_shows_each_call_that_led_to_it():
    def middle(u):
        zeroed(u)

    def outer(v: Vector[3]):
        middle(v)

    def place(function):
        return f"{__file__}:{function.__code__.co_firstlineno + 1}"

    first, *rest = str(refusal(outer)).splitlines()
    assert first.startswith(f"{place(zeroed)}: 'zeroed' changes its parameter 'u'")
    assert rest == [
        *("    u[0] = 0", f"called from {place(middle)}", "    zeroed(u)"),
        *(f"called from {place(outer)}", "    middle(v)"),
    ]


def test_a_refusal_in_a_long_statement_shows_its_own_line():
    error = refusal("def f(x: Scalar):\n return (\n  x\n  + missing\n  + x\n )")
    assert ">:4: " in str(error) and str(error).endswith("    + missing")


OPERANDS = [
    *("x", "n", "b", "v", "0", "-1", "2.5", "2**70", "True", "None", "'s'", "()", "(x, n)", "[x]"),
    *("LIST", "ARRAY", "TABLE", "range(n)", "range(2)", "zip(v, v)", "f'{x}'", "ROOT", "math"),
    *("np.zeros(0)", "np.eye(3)", "v[:0]", "(v > 0)", "(lambda q: q)", "...", "np.uint32(7)", "1j"),
]
FORMS = [
    *(
        f"? {op} ?"
        for op in [
            "+",
            "-",
            "*",
            "/",
            "//",
            "%",
            "**",
            "@",
            "&",
            "<<",
            "<",
            "==",
            "in",
            "is",
            "and",
        ]
    ),
    *("-?", "~?", "not ?", "?[?]", "?[?, ?]", "?[?:?]", "?(?)", "? if ? else ?", "[*?]", "{?: ?}"),
    *("{**?}", "{?}", "f'{?!r:>9}'".replace("?", "(?)").replace("'", '"'), "?.T", "?.sum()"),
    *("[q for q in ?]", "?.copy()", "?.get(?)", "?.max()", "?.mean()", "max(?, key=?)"),
    *(f"{name}(?)" for name in ("abs", "len", "int", "float", "round", "sum", "min", "any")),
    *(f"{name}(?)" for name in ("reversed", "sorted", "tuple", "np.array", "norm", "np.int32")),
    *(f"{name}(?)" for name in ("print", "np.min", "math.floor", "np.zeros_like", "np.zeros")),
    *(f"{name}(?, ?)" for name in ("round", "range", "zip", "enumerate", "divmod", "dot", "vec")),
    *(f"{name}(?, ?)" for name in ("cross", "math.log", "math.dist", "np.array", "isinstance")),
    *("where(?, ?, ?)", "clip(?, ?, ?)"),
]
STATEMENTS = [
    *("return @", "w = @", "k += @", "a = ?\n a[?] = ?", "a = ?\n a += @", "for q in @: y += q"),
    *("a = ?\n while y < n: a = @\n return a", "a = ?\n if b: a = @\n return a", "assert ?, @"),
]


@pytest.mark.parametrize("seed", range(4))
def test_any_source_compiles_or_is_refused_in_our_own_words(seed):
    choices, accepted = random.Random(seed), 0
    for _ in range(400):
        body = choices.choice(STATEMENTS).replace("@", choices.choice(FORMS))
        while "?" in body:
            body = body.replace("?", choices.choice(OPERANDS), 1)
        try:
            hawk.kernel(f"{HEADER} {body}")
            accepted += 1
        except hawk.HawkError as error:
            assert str(error).startswith("<kernel text"), body
            assert "this cannot be compiled" not in str(error), body
    assert accepted > 20


class Adding(collections.namedtuple("Adding", "a")):
    def __add__(self, other):
        return Adding(self.a + other.a)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Adding(x) + Adding(x)", "cannot hold an Adding"),
        ("y = Adding(v) - Adding(v)", "no - for an Adding and an Adding"),
        ("y = Adding(range(n)) + Adding(zip(v, v))", "not a range"),
        ("y = math + [1]", "'module' and 'list'"),
        ("y = TABLE[lambda: x]", "KeyError: <function>"),
        ("y = v.sum + x", "not a function; call it"),
    ],
)
def test_an_error_names_the_evaluators_values_as_the_user_would(body, words):
    with pytest.raises(hawk.HawkError, match=words):
        hawk.kernel(f"{HEADER} {body}")


class Offset(collections.namedtuple("Offset", "a")):
    def __add__(self, other):
        return Offset(self.a + other.a)

    def __mul__(self, factor):
        return Offset(self.a * factor)

    def __getitem__(self, factor):
        return self.a * factor

    def __bool__(self):
        return self.a > 0

    @property
    def root(self):
        return math.sqrt(self.a)

    @property
    def inverse(self):
        return 1 / self.a

    def plus(self, other):
        return Offset(self.a + other.a)


class Shifted(Offset):
    def __new__(cls, a):
        return super().__new__(cls, a + 1)


@pytest.mark.parametrize(
    "use",
    [
        "(Offset(x) + Offset(x)).a",
        "(Offset(x) * 2).a",
        "Offset(x)[2]",
        "1 if Offset(x) else 2",
        "Offset(x).root",
        "Pair(x, 1.0).either",
        "Pair(x, 1.0).tied",
    ],
)
def test_what_a_named_tuple_computes_by_itself_is_compiled(use):
    found = hawk.kernel(f"def f(x: Scalar): return {use}")([0.0, 4.0])
    assert found.tolist() == [eval(use, globals(), {"x": x}) for x in (0.0, 4.0)]


def test_the_constructor_of_a_named_tuple_is_not_blamed_on_python():
    message = str(refusal("def f(x: Scalar): return Shifted(x).a"))
    assert "does not compile a tuple's __new__" in message and "plain method" in message
    assert "Python" not in message


def test_a_plain_method_of_a_named_tuple_is_compiled():
    kernel = hawk.kernel("def f(x: Scalar): return Offset(x).plus(Offset(2 * x)).a")
    assert kernel([1.0, 2.0]).tolist() == [3.0, 6.0]


@pytest.mark.parametrize("use", ["Offset(0).inverse", "Offset('s').root", "Offset(x, x).a"])
def test_a_mistake_with_a_named_tuple_is_still_told_in_the_words_of_python(use):
    assert "which Python refuses" in str(refusal(f"def f(x: Scalar): return {use}"))


def test_a_number_times_a_named_tuple_repeats_it_as_in_python():
    assert hawk.kernel("def f(x: Scalar): return len(3 * Offset(1.0))")([0.0]).tolist() == [3]


def test_a_derivative_that_is_taken_inside_a_kernel_is_refused_by_its_own_name():
    message = str(refusal("def f(x: Scalar): return hawk.diff.vjp(doubled)(x, 1.0)"))
    assert "hawk.diff.vjp: " in message and "for a plain function use hawk.diff.grad" in message
