"""Equal fingerprints mean equal IR, and the usual ways to write a model get equal fingerprints."""

import gc
import itertools
import linecache
import subprocess
import sys
import types
import weakref

import numpy as np
import pytest

import hawk
from hawk.generating import kernel_of
from hawk.ir import to_text
from hawk.library.fingerprints import fingerprint

HEADER = """\
import abc, collections, dataclasses, enum, functools, math, os, types, typing
import numpy as np
import numpy.typing as npt
import hawk, hawk.diff, hawk.ext, hawk.math
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
K = 2.0
"""
NUMBERS = itertools.count()


def run(text, names):
    """Executes a text, in which " | " breaks a line, so that hawk can find its source."""
    text, file = text.replace(" | ", "\n") + "\n", f"<model {next(NUMBERS)}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), names)
    return names


def model(text):
    return run(HEADER + text, {"__name__": __name__})


def translated(function):
    def call(*values):
        return function(*values)

    name = getattr(function, "__name__", "f")
    return to_text(kernel_of(call, name, (), [hawk.Scalar.slot("x")], checked=True).program)


def times(factor, setup=""):
    return f"{setup} | f = lambda x: x * ({factor})"


def choice(test, setup=""):
    return times(f"2.0 if {test} else 3.0", setup)


def with_class(body, factor="p.k", bases=""):
    return times(factor, f"class P({bases}): |  {body} | p = P()")


DATA = "class P: |  k: float = 2.0 |  j: int = 0 | p, q = P(), P()"
POINT = "class P(typing.NamedTuple): |  k: float |  j: float = 1.0 | p = P(2.0)"
MODE = "class M(enum.Enum): |  A = 1.0 |  B = [2.0] | m = M.A"
MODEL = "class P: |  def g(self, x): return self.k * x |  __call__ = g | p = P(); p.k = 2.0"
CONFIG = "c = types.ModuleType('config'); c.RATE = 2.0"
RULE = "f = hawk.ext.primitive('p', jvp=lambda x, d: K * d)(lambda x: J * x); J = 1.0"

#: Each is a text that defines `f`, and a change that alters its IR.
KNOWN = {
    "global": (times("K * np.sin(x) * math.pi * hawk.math.cos(x)"), "K = 3.0"),
    "signed zero": (times("K", "K = 0.0"), "K = -0.0"),
    "nan": (times("K", "K = math.nan"), "K = 1.0"),
    "int or float": (choice("isinstance(K, int)", "K = 1"), "K = 1.0"),
    "int or bool": (choice("isinstance(K, bool)", "K = 1"), "K = True"),
    "numpy scalar": (times("K", "K = np.float32(2)"), "K = np.float32(3)"),
    "complex": (times("K.imag", "K = 2j"), "K = 3j"),
    "string": (choice("K == 'a'", "K = 'a'"), "K = 'b'"),
    "shadowed builtin": (times("abs(x)"), "abs = np.sin"),
    "library function": (times("g(x)", "g = np.sin"), "g = np.cos"),
    "numpy's own": (times("np.finfo(T).eps * np.sum(np.ones(2))", "T = float"), "T = np.float32"),
    "dtype": (times("T.itemsize", "T = np.dtype('f4')"), "T = np.dtype('f8')"),
    "scipy": (times("scipy.linalg.expm(np.eye(1) * K)[0, 0]", "import scipy.linalg"), "K = 3.0"),
    "cell": ("f = (lambda k: lambda x: k * x)(2.0)", "f.__closure__[0].cell_contents = 3.0"),
    "default": ("def f(x, k=[2.0]): return k[0] * x", "f.__defaults__[0][0] = 3.0"),
    "keyword default": ("def f(x, *, k=2.0): return k * x", "f.__kwdefaults__['k'] = 3.0"),
    "code": (times("2") + " | g = lambda x: -x", "f.__code__ = g.__code__"),
    "name": (times("2"), "f.__name__ = 'other'"),
    "function attribute": (times("f.k") + " | f.k = 2.0", "f.k = 3.0"),
    "inner function": ("def f(x): |  def g(): return K |  return g() * x", "K = 3.0"),
    "comprehension": (times("sum([K * i for i in R])", "R = range(3)"), "R = range(4)"),
    "assert": ("def f(x): |  assert x < K |  return x", "K = 3.0"),
    "recursion": (
        times("g(2)", "g = lambda n: h(n - 1) if n else K | h = lambda n: g(n)"),
        "K = 3.0",
    ),
    "dict": (times("D['a'][0]", "D = {'a': [2.0]}; D['self'] = D"), "D['a'][0] = 3.0"),
    "dict order": (times("[*D.values()][0]", "D = {1: 2.0, 2: 3.0}"), "D[1] = D.pop(1)"),
    "nesting": (times("len(L[0])", "L = [[1], [2, 3]]"), "L = [[1, 2], [3]]"),
    "set": (choice("1 in S", "S = {1}"), "S.clear()"),
    "slice": (times("sum((1, 2, 4)[S])", "S = slice(1)"), "S = slice(2)"),
    "aliasing": (choice("A is B", "A = B = SimpleNamespace()"), "B = SimpleNamespace()"),
    "array": (times("A[1]", "A = np.ones(3)"), "A[1] = 2"),
    "large array": (times("A[700]", "A = np.ones(2000)[::2]"), "A[700] = 2"),
    "array's shape": (times("len(A)", "A = np.ones(4)"), "A = A.reshape(2, 2)"),
    "array's type": (times("A[0]", "A = np.ones(1)"), "A = A.view(int)"),
    "array's base": (times("A.base[1]", "B = np.ones(2); A = B[:1]"), "B[1] = 2"),
    "module": (times("c.RATE", CONFIG), "c.RATE = 3.0"),
    "name met late": (times("c.g(c)", CONFIG + "; c.g = lambda m: m.RATE"), "c.RATE = 3.0"),
    "method": (MODEL + " | f = p.g", "p.k = 3.0"),
    "callable": (MODEL + " | f = p", "p.k = 3.0"),
    "new __call__": (MODEL + " | f = p", "P.__call__ = lambda self, x: x"),
    "super": (
        MODEL + " | class Q(P): |  k = 1.0 |  def g(self, x): return super().g(x) | f = Q().g",
        "P.g = lambda self, x: -x",
    ),
    "class attribute": (with_class("k = 2.0", bases="abc.ABC"), "P.k = 3.0"),
    "shadowed attribute": (with_class("k = 2.0"), "p.k = 3.0"),
    "new class": (with_class("k = 2.0"), "p.__class__ = type('Q', (), {'k': 3.0})"),
    "static method": (with_class("g = staticmethod(lambda: K)", "p.g()"), "K = 3.0"),
    "class method": (with_class("k = 2; g = classmethod(lambda c: c.k)", "p.g()"), "P.k = 3"),
    "private": (with_class("__k = 2 |  def g(s): return s.__k", "p.g()"), "P._P__k = 3"),
    "idle property": (with_class("k = 2.0; j = property(lambda s: K)"), "P.k = 3.0"),
    "slots": (with_class("__slots__ = 'k', 'j'") + " | p.k = 2.0", "p.k = 3.0"),
    "implicit dtype": (with_class("dtype = np.dtype('f4')", "np.result_type(p).itemsize"),
                       "P.dtype = np.dtype('f8')"),
    "registration": (choice("isinstance(1, P)", "class P(abc.ABC): pass"), "P.register(int)"),
    "partial": ("f = partial(lambda a, x, k: a * k * x, 2, k=2)", "f.keywords['k'] = 3"),
    "namespace": (times("p.k", "p = SimpleNamespace(k=2.0)"), "p.k = 3.0"),
    "namespaces": (choice("p == q", "p, q = SimpleNamespace(), SimpleNamespace()"), "q.j = 1"),
    "dataclass": (times("p.k", "@dataclass(frozen=True) | " + DATA), "p = P(3.0)"),
    "equal dataclasses": (choice("p == q", "@dataclass | " + DATA), "q.j = 1"),
    "ordered slots": (choice("p < q", "@dataclass(order=True, slots=True) | " + DATA), "q.j = 1"),
    "made dataclass": (times("P.k", "P = dataclasses.make_dataclass('P', []); P.k = 2"), "P.k = 3"),
    "named tuple": (times("p.k", POINT), "p = P(3.0)"),
    "tuple's default": (times("P(x).j", POINT), "P.__new__.__defaults__ = (3.0,)"),
    "generic alias": (times("A.k", "class P: k = 2 | A = types.GenericAlias(P, int)"), "P.k = 3"),
    "enum": (choice("m is M.A", MODE), "m = M.B"),
    "enum's value": (times("M['B'].value[0]", MODE), "M.B.value[0] = 3.0"),
    "int enum": (times("m", "M = enum.IntEnum('M', 'A B'); m = M.A"), "m = M.B"),
    "flag": (choice("M.A in m", "M = enum.Flag('M', 'A B'); m = M(3)"), "m = M.B"),
    "kernel": (
        times("g(x)", "def h(x: hawk.Scalar): return K * x | g = hawk.kernel(h)"),
        "K = 3.0; g = hawk.kernel(h)",
    ),
    "primitive": (RULE, "J = 3.0"),
    "primitive's rule": (RULE, "K = 3.0"),
    "grad": ("f = hawk.diff.grad(lambda x: K * x * x)", "K = 3.0"),
    "grad inside": (times("hawk.diff.grad(g)(x)", "g = lambda x: K * x * x"), "K = 3.0"),
    "wrapper": ("g = lambda x: K * x | f = functools.wraps(g)(lambda x: g(x))", "K = 3.0"),
    "wrapper of hawk's": ("f = functools.wraps(hawk.math.norm)(lambda x: K * x)", "K = 3.0"),
    "hints": (
        "def f(x: 'npt.NDArray[np.float64]', a: 'typing.Optional[str]' = None, "
        "b: 'npt.ArrayLike' = 0, c: list[float] = ()) -> np.ndarray: return K * x",
        "K = 3.0",
    ),
}  # fmt: skip

#: For these the translation runs Python that a fingerprint cannot follow.
UNKNOWABLE = {
    "property": (with_class("k = property(lambda s: K)"), "K = 3.0"),
    "descriptor": (
        "class D: |  def __get__(s, o, t): return K | " + with_class("k = D()"), "K = 3.0"
    ),
    "__getattr__": (with_class("def __getattr__(s, n): return {'k': K}[n]"), "K = 3.0"),
    "__getitem__": (with_class("def __getitem__(s, i): return K", "p[0]"), "K = 3.0"),
    "__bool__": (with_class("def __bool__(s): return K > 2", "2 if p else 3"), "K = 3.0"),
    "__eq__": (with_class("def __eq__(s, o): return K > 2", "2 if p == p else 3"), "K = 3.0"),
    "__new__": (
        times("Q().k", POINT + " | class Q(P): |  def __new__(c): return P(K)"), "K = 3.0"
    ),
    "metaclass": (
        times("P.k", "class M(type): k = property(lambda c: K) | class P(metaclass=M): pass"),
        "K = 3.0",
    ),
    "enum's property": (
        times("M.A.k", "class M(enum.Enum): |  A = 1 |  k = enum.property(lambda s: K)"), "K = 3.0"
    ),
    "module's __getattr__": (
        times("c.k", CONFIG + "; c.__getattr__ = lambda n: {'k': K}[n]"), "K = 3.0"
    ),
    "getattr": (with_class("k = 2.0", "getattr(p, 'k')"), "p.k = 3.0"),
    "hasattr": (with_class("pass", "2 if hasattr(p, 'k') else 3"), "p.k = 3.0"),
    "__dict__": (with_class("pass", "p.__dict__['k']") + " | p.k = 2.0", "p.k = 3.0"),
    "__globals__": (times("f.__globals__['K']"), "K = 3.0"),
    "str": (with_class("def __repr__(s): return repr(K)", "float(str(p))"), "K = 3.0"),
    "f-string": (with_class("def __repr__(s): return repr(K)", "float(f'{p}')"), "K = 3.0"),
    "percent": (with_class("def __repr__(s): return repr(K)", "float('%r' % p)"), "K = 3.0"),
    "own get": (with_class("def get(s, *a): return K", "p.get(0)", "dict"), "K = 3.0"),
    "defaultdict": (times("D.get(0, 1)", "D = collections.defaultdict(int)"), "D[0] = 3"),
    "foreign object": (times("D[0]", "D = collections.UserList([2.0])"), "D[0] = 3.0"),
    "array interface": (
        with_class("pass", "np.linspace(p, 9, 2)[0, 0]")
        + " | A = np.ones(1); p.__array_interface__ = A.__array_interface__",
        "A[0] = 3",
    ),
    "object array": (times("len(A[0])", "A = np.array([[1], None], object)"), "A[0].append(1)"),
}  # fmt: skip


@pytest.mark.parametrize(("text", "change"), KNOWN.values(), ids=KNOWN)
def test_a_fingerprint_stays_until_the_ir_changes(text, change):
    names = model(text)
    ir, key = translated(names["f"]), fingerprint(names["f"])
    assert key is not None
    assert fingerprint(names["f"]) in {key}
    run(change, names)
    assert fingerprint(names["f"]) not in (key, None)
    assert translated(names["f"]) != ir


@pytest.mark.parametrize(("text", "change"), UNKNOWABLE.values(), ids=UNKNOWABLE)
def test_python_that_runs_at_translation_has_no_fingerprint(text, change):
    names = model(text)
    ir = translated(names["f"])
    assert fingerprint(names["f"]) is None
    assert translated(run(change, names)["f"]) != ir


@pytest.mark.parametrize(
    "text",
    [
        "make = lambda: (lambda k: lambda x: k[0] * x)([float('nan')])",
        "g = lambda a, x: a * x | make = lambda: partial(g, np.ones(500))",
        "g = lambda x: K * x | make = lambda: hawk.diff.hessian(g)",
        "g = lambda p, x: p.k * x | make = lambda: partial(g, SimpleNamespace(k=float(2)))",
        "@dataclass | class P: |  k: float |  def g(s, x): return s.k * x | make = lambda: P(2).g",
        "def make(): |  def f(x: hawk.Vector[2], k: list[int]): return x |  return f, None, 1e-3",
    ],
)
def test_objects_that_are_made_anew_get_the_same_fingerprint(text):
    make = model(text)["make"]
    first, second = make(), make()
    assert fingerprint(first) is not None
    assert fingerprint(first) == fingerprint(second)


def test_what_no_code_reads_does_not_count():
    names = model(MODEL + " | f = p")
    key = fingerprint(names["f"])
    run("p.results = os.environ; x = k = object()", names)
    assert key is not None
    assert fingerprint(names["f"]) == key


ANNOTATED = "def g(t, y, a: {}): return y | N = 2; c = SimpleNamespace(n=2, text='Vector[N]') | "


@pytest.mark.parametrize(
    "root",
    [
        "f = g",
        "f = None, [g]",
        "f = partial(g, 0.0)",
        "f = functools.wraps(g)(lambda *a: 0); f.__annotations__ = {}",
        "class P: __call__ = g | f = P()",
        "class P: h = g | f = P().h",
    ],
)
@pytest.mark.parametrize(
    ("annotation", "change"),
    [
        ("hawk.Scalar", "g.__annotations__['a'] = hawk.Index"),
        ("hawk.Param", "g.__annotations__['a'] = hawk.Vector"),
        ("hawk.Index", "g.__annotations__['y'] = g.__annotations__.pop('a')"),
        ("'Vector[N]'", "N = 3"),
        ("'Vector[N]'", "Vector = hawk.Table"),
        ("\"'hawk.Vector[c.n]'\"", "c.n = 3"),
        ("'c.text'", "N = 3"),
    ],
)
def test_the_annotations_of_a_root_count(root, annotation, change):
    names = model(ANNOTATED.format(annotation) + root)
    key = fingerprint(names["f"])
    assert key is not None
    assert fingerprint(run(change, names)["f"]) not in (key, None)


def test_an_annotation_with_a_call_has_no_fingerprint():
    assert fingerprint(model(ANNOTATED.format("'Vector[os.getpid()]'"))["g"]) is None


@pytest.mark.parametrize("name", ["terminal", "direction", "keep"])
@pytest.mark.parametrize(
    ("root", "owner"), [("p", "p"), ("p", "P"), ("p.g", "P.g"), ("partial(p)", "f")]
)
def test_the_attributes_of_an_event_count(root, owner, name):
    names = model(f"{MODEL} | f = {root}")
    changes = "", f"{owner}.{name} = 1", f"{owner}.{name} = -1"
    assert len({fingerprint(run(change, names)["f"]) for change in changes} - {None}) == 3


def test_plain_values_differ():
    values = 0, 0.0, -0.0, False, None, "0", b"0", (), [], {}, (0,), ((),), 0j, np.int32(0)
    keys = [*map(fingerprint, values), fingerprint(), fingerprint(0, 0), fingerprint(np.zeros(()))]
    assert len(set(keys) - {None}) == len(keys)


def test_a_module_named_like_one_of_pythons_is_the_users(monkeypatch, tmp_path):
    module = types.ModuleType("turtle")
    module.__file__ = str(tmp_path / "turtle.py")
    monkeypatch.setitem(sys.modules, "turtle", module)
    run("class P: k = 2.0", vars(module))
    f = model(times("turtle.P.k", "import turtle"))["f"]
    key = fingerprint(f)
    module.P.k = 3.0
    assert fingerprint(f) not in (key, None)


@pytest.mark.parametrize(
    "hook", ["__getattribute__", "__class__", "__dict__", "__hash__", "__eq__", "__iter__"]
)
def test_none_of_the_users_code_runs(hook):
    calls = []

    def note(*args):
        calls.append(args)

    hooks = {hook: property(note) if hook in ("__class__", "__dict__") else note}
    of_metaclass = type("M", (type,), hooks)("P", (), {})
    roots = type("P", (), hooks)(), type("P", (tuple,), hooks)(), of_metaclass, of_metaclass()
    calls.clear()
    assert [*map(fingerprint, roots)] == [None] * 4
    assert not calls


def test_a_key_keeps_none_of_the_users_objects():
    names = model(MODEL + " | p.k = np.ones(2); g = hawk.kernel('def g(x: Scalar): return x')")
    key = fingerprint(names["p"], names["g"])
    references = [*map(weakref.ref, (names["p"], names["p"].k, names["P"], names["g"]))]
    del names
    gc.collect()
    assert key is not None
    assert key in {key}
    assert [reference() for reference in references] == [None] * 4


def test_deep_nesting_and_empty_cells_have_fingerprints():
    nested = []
    for _ in range(3000):
        nested = [nested]

    def f():
        return late

    empty = fingerprint(f, nested)
    late = None
    assert len({empty, fingerprint(f, nested)} - {None}) == 2


@pytest.mark.slow
def test_there_is_no_fingerprint_where_python_drops_asserts():
    code = "from hawk.library.fingerprints import fingerprint; print(fingerprint(1))"
    assert subprocess.check_output([sys.executable, "-O", "-B", "-c", code]).strip() == b"None"
