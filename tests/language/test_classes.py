"""Objects that a kernel makes mean what they mean in Python."""

import copy
import dataclasses
import enum
import functools
import math
from dataclasses import InitVar, dataclass, field, replace
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Scalar, Vector
from hawk.diff import grad, jacobian, jvp, vjp
from hawk.errors import CompileError
from hawk.ir import ops_named

X, N = np.array([-1.5, 0.25, 2.0, 3.0]), np.array([0, 1, 2, 5])


@dataclass(frozen=True, order=True)
class Vec:
    x: float
    y: float = 0.0
    AXES: ClassVar[int] = 2

    def __add__(self, other):
        return type(self)(self.x + other.x, self.y + other.y)

    def __radd__(self, other):
        return self if other == 0 else NotImplemented

    def __mul__(self, other):
        if isinstance(other, Vec):
            return self.x * other.x + self.y * other.y
        return self.__class__(self.x * other, self.y * other)

    __rmul__ = __mul__

    def __neg__(self):
        return -1 * self

    def __abs__(self):
        return math.sqrt(self * self)

    def __getitem__(self, axis):
        return (self.x, self.y)[axis]

    def __bool__(self):
        return self.x > 0

    @property
    def turned(self):
        return Vec(-self.y, self.x)

    @classmethod
    def diagonal(cls, size):
        return cls(size, size)

    @staticmethod
    def half(x):
        return x / 2


class Span(NamedTuple):
    low: float
    high: float

    def __add__(self, other):
        return Span(self.low + other.low, self.high + other.high)

    def __contains__(self, x):
        return self.low <= x <= self.high

    @property
    def width(self):
        return self.high - self.low if self.high > self.low else 0.0


@dataclass
class Ball:
    height: float
    speed: float = 0
    bounces: int = 0

    def fall(self, dt):
        self.speed -= 10 * dt
        self.height += self.speed * dt
        if self.height < 0:
            self.height, self.speed = -self.height, -self.speed
            self.bounces += 1

    def __iadd__(self, lift):
        self.height += lift
        return self


@dataclass(slots=True, kw_only=True)
class Body:
    place: Vec
    scale: InitVar[float] = 2.0
    marks: list = field(default_factory=list)
    work: np.ndarray = field(default_factory=lambda: np.zeros(3))
    size: float = field(init=False)

    def __post_init__(self, scale):
        self.size = scale * abs(self.place)


class Spring:
    def __init__(self, k):
        if k < 0:
            self._k = 0.0
        else:
            self._k = k

    @property
    def k(self):
        return self._k

    @k.setter
    def k(self, k):
        self._k = 2 * k

    def __call__(self, x):
        return -self.k * x


class Damped(Spring):
    def __init__(self, k, c):
        super().__init__(k)
        self.c = c

    def __call__(self, x):
        return super().__call__(x) - self.c * super().k


@dataclass(frozen=True)
class Unit:
    x: float

    def __post_init__(self):
        object.__setattr__(self, "x", self.x / (1 + abs(self.x)))


@dataclass
class Field:
    u: np.ndarray
    z: float = 0


class Phase(enum.IntEnum):
    SOLID = 1


UP, PLANETS = Vec(0.0, 1.0), (Vec(1.0, 2.0), Vec(3.0, 4.0), Vec(5, 6.0))
RESTING = Ball(1.0)


def operators(x: Scalar, n: Index):
    v = -(Vec(x) + 2 * x * UP + Vec.diagonal(Vec.half(x)).turned * x)
    return v.x, v[1], v[n % 2], abs(v), v * UP, v.AXES, 1.0 if v else 2.0


def carried(x: Scalar, n: Index):
    v = UP
    for i in range(n):
        v += Vec(x, i)
        if v.x > 3:
            v = v.turned
            continue
        v = replace(v, y=v.y / 2)
    return dataclasses.astuple(v)


def chosen(x: Scalar, n: Index):
    v = UP if x > 1 else PLANETS[0]
    return v.y, PLANETS[n % 3].x, (Vec(x), UP)[n % 2].x


def compared(x: Scalar, n: Index):
    a, b = Vec(2.0, x), Vec(n, 2.0)
    return a == b, a != b, a < b, a >= b, a == None, max(a, b).y, min([a, b], key=abs).y  # noqa: E711


def summed(x: Scalar, n: Index):
    total = sum(Vec(x * k, n) for k in range(3))
    return total.x, total.y, dataclasses.asdict(total)["y"], getattr(total, "z", 7)


def named_tuples(x: Scalar, n: Index):
    span = Span(0.0, x)
    for _ in range(n):
        span += Span(0.25, 0.5)
    return span.width, 1 in span, 1 not in span, span == Span(0.0, x), span._asdict()["low"]


def changed_by_methods(x: Scalar, n: Index):
    ball = same = Ball(abs(x))
    for _ in range(10 * n):
        ball.fall(0.125)
    ball += 1
    return same.height, same.speed, same.bounces


def changed_through_either_name(x: Scalar, n: Index):
    a, b = Ball(1), Ball(2.5)
    for _ in range(n):
        a, b = b, a
        a.height *= x
    either = a if x > 1 else b
    either.speed = 3
    return a.height, b.height, a.speed, b.speed


def made_in_a_loop(x: Scalar, n: Index):
    old = new = RESTING
    for _ in range(n):
        old, new = new, copy.copy(new)
        new.height += x
    return old.height, new.height


def fields_of_every_kind(x: Scalar, n: Index):
    body = Body(place=Vec(x, 1.0), scale=3)
    body.marks.append(x)
    twin = copy.deepcopy(body)
    for i in range(n):
        body.work[i % 3] += x
        body.place = body.place + UP
    return body.size, body.marks[0], body.work.sum(), body.place.y, twin.work.sum(), twin.place.y


def plain_classes(x: Scalar, n: Index):
    spring = Damped(x, 0.5)
    if n > 1:
        spring.k = n
    return spring(x), isinstance(spring, Spring), Unit(x).x, Phase(1) + x


def arrays_assigned_whole(x: Scalar, n: Index):
    small, large = Field(np.arange(3.0)), Field(np.arange(100.0))
    first = small.u, large.u
    for _ in range(n):
        small.u, large.u = small.u * x, large.u + x
        small.z = small.z * 1j + x
    return small.u[2], large.u[99], first[0][2], first[1][99], small.z.real, small.z.imag


def shared_arrays(x: Scalar, n: Index):
    u = np.zeros(4)
    body = Body(place=UP, work=u)
    body.work += x
    u[n % 4] = 7
    return u.sum(), body.work[0]


T = TypeVar("T")


class Sized(Protocol):
    def size(self): ...


@functools.total_ordering
@dataclass
class Box(Sized, Generic[T]):
    item: T

    def __lt__(self, other):
        return self.item < other.item


def one_type_for_each_maker(x: Scalar, n: Index):
    real, turned = Box(0), Box(0.0)
    real.item, turned.item = x, 1j * x
    return Box(2**53 + n).item % 2, np.sqrt(Box(x * x).item) < 1, real.item, turned.item.imag


def identities(x: Scalar, n: Index):
    boxes = [Box(x), Box(x), Box(1.0)]
    pairs = sum(a.item * b.item for a in boxes for b in boxes if a is not b)
    first, second = copy.deepcopy([boxes[0], boxes[0]])
    first.item = 9.0
    return pairs, second.item, boxes[0].item


def library_of_classes(x: Scalar, n: Index):
    a, b = Box[float](x), Box(n)
    names = [one.name for one in dataclasses.fields(a)]
    return a >= b, a <= b, a > b, getattr(a, names[0]), Span._make([x, n]).high


CASES = [
    *(one_type_for_each_maker, identities, library_of_classes),
    *(operators, carried, chosen, compared, summed, named_tuples, changed_by_methods),
    *(changed_through_either_name, made_in_a_loop, fields_of_every_kind, plain_classes),
    *(arrays_assigned_whole, shared_arrays),
]


def in_python(function):
    return np.array([function(float(x), int(n)) for x, n in zip(X, N, strict=True)], float).T


@pytest.mark.parametrize("function", CASES)
def test_a_kernel_gives_what_python_does(function):
    plan = eagle.deploy(hawk.kernel(function, contract=False), ["numpy"])
    np.testing.assert_array_equal(plan.run(X, N), in_python(function))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["host", "cuda"], indirect=True)
@pytest.mark.parametrize("function", CASES)
def test_every_backend_gives_that(backend, function):
    found = backend.run(hawk.kernel(function, contract=False), X, N)
    np.testing.assert_array_equal(found, in_python(function))


def test_a_change_to_a_copy_of_a_mutable_must_be_read():
    def lost(u: Mutable[Vector[2]]):
        Field(u).u += 1

    def kept(u: Mutable[Vector[2]]):
        held = Field(u)
        held.u += 1
        u = held.u

    with pytest.raises(CompileError, match=r"a copy of 'u'.*\n +Field\(u\).u \+= 1"):
        hawk.kernel(lost)
    assert hawk.kernel(kept)(np.ones((2, 1))).tolist() == [[2], [2]]


def test_assigned_fields_end_up_in_registers():
    assert not any(ops_named(hawk.kernel(changed_by_methods).program.body, "scratch_load"))


def test_derivatives_pass_through_assigned_fields():
    @hawk.kernel
    def height(x: Scalar, n: Index):
        return changed_by_methods(x, n)[0]

    slope = (height(X + 1e-6, N) - height(X - 1e-6, N)) / 2e-6
    np.testing.assert_allclose(vjp(height)(X, N, 1.0), slope, rtol=1e-6)
    np.testing.assert_allclose(jvp(height)(X, N, 1.0), slope, rtol=1e-6)


def test_a_helper_has_a_gradient_by_an_object():
    def energy(held):
        held.z *= 2
        return held.z * (held.u @ held.u)

    @hawk.kernel
    def slopes(x: Scalar):
        found = grad(energy)(Field(np.array([x, 1.0]), x))
        return found.u[0], found.z, jacobian(lambda s: s * UP)(x).y, grad(abs)(UP).y

    np.testing.assert_allclose(slopes(X), [4 * X * X, 2 * (X * X + 1), X**0, X**0])
    assert grad(lambda v: v * v)(Vec(1.0, 3.0)) == Vec(2.0, 6.0)


def test_a_field_that_a_path_leaves_unset_is_a_fault():
    class Partial:
        def __init__(self, x):
            if x > 0:
                self.x = x

    @hawk.kernel
    def read(x: Scalar):
        return Partial(x).x

    assert read([2.0]) == 2
    with pytest.raises(hawk.Fault, match="field 'x' of Partial has no value"):
        read([2.0, -1.0])


@dataclass
class Holder:
    ball: Ball


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("v = Vec(x); v.x = 1.0", "Vec is frozen; use dataclasses.replace"),
        ("v = Span(x, x); v.low = 1.0", r"assign what ._replace\(low=...\) gives"),
        ("RESTING.height = x", "only to the attributes of an object that it has made"),
        ("b = RESTING if x > 0 else Ball(x); b.height = x", "read-only here"),
        ("b = Ball(x); b.spin = x", "a Ball has no field 'spin'"),
        ("b = Ball(x); b.height = vec(x, x)", "holds a float, and cannot change to a vector of 2"),
        ("return Ball(x).heigth", "did you mean 'height'"),
        ("return Ball()", "Ball cannot be made like this: missing .* 'height'"),
        ("return Ball(x) - 1", "no - for a Ball and an integer; define __sub__ in Ball"),
        ("return x / Vec(x)", "define __rtruediv__ in Vec"),
        ("return Ball(x) < Ball(x)", "define __lt__ in Ball"),
        ("return vec(x, x) * Vec(x)", "NumPy would apply this to each item"),
        ("return Span(x, x) - Span(x, x)", "no - for a Span and a Span"),
        ("a, b = Ball(x)", "use dataclasses.astuple"),
        ("return exp(Ball(x))", "not a Ball; take one of its fields"),
        ("b = Ball(x) if x > 0 else UP; return b", "is a Ball on one path and a Vec on another"),
        ("f = Field(np.ones(2)); f.u = f.u * x; f.u += x", "also assigned whole"),
        ("u = np.ones(2); f = Field(u); f.u = f.u * x; u[0] = x", "also assigned whole"),
        ("h = Holder(None); h.ball = h", "would refer back to its own object"),
        ("a, b = Ball(x), Ball(x); return (a if x > 0 else b) is a", "compare their indices"),
        ("return isinstance(x > 0, bool)", "isinstance cannot test a run-time value"),
        ("f = Field(vec(x, x)); u = f.u; u += 1; return f.u", "copy of what it took from 'f.u'"),
        ("v = vec(x, x); w = v; w[0] = -w[0]; return v", "copy of what it took from 'v'"),
        (
            "a, b = Ball(x), Ball(1.0); a.fall(x); copy.deepcopy([a, a if x > 0 else b])",
            "cannot tell whether two of these are one",
        ),
        ("h = Holder(Ball(x)); h.ball = Ball(x); h.ball.fall(x)", "assign only to the inner"),
    ],
)
def test_what_could_differ_from_python_is_refused(body, message):
    with pytest.raises(CompileError, match=message):
        hawk.kernel(f"def f(x: Scalar): {body}")


def test_a_field_cannot_take_an_array_that_its_loop_changes():
    def late(x: Scalar, n: Index):
        u, held, total = np.zeros(2), Field(np.zeros(2)), 0.0
        for _ in range(n):
            u[0] += x
            total += held.u[0]
            held.u = u
        return total

    with pytest.raises(CompileError, match=r"may change; assign its \.copy"):
        hawk.kernel(late)
