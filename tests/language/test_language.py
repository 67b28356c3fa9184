"""A kernel's body means what Python means by it, bit for bit."""

import collections
import dataclasses
import functools
import math
import re
import textwrap

import numpy as np
import pytest

import hawk
from hawk.math import vec

HEADER = "def body(x: Scalar, y: Scalar, n: Index, m: Index, b: Bool, v: Vector[3]):\n"
_rng = np.random.default_rng(0)
PLANES = {
    "x": np.array([-2.5, -1.0, 0.0, 0.5, 1.0, 1.5, 2.5, 3.0, *_rng.normal(0, 4, 16)]),
    "y": np.array([2.0, -1.0, 0.1, 0.5, -3.0, 1.5, 7.0, -0.25, *_rng.normal(0, 4, 16)]),
    "n": np.arange(24) % 6,
    "m": np.array([-11, -4, -1, 1, 2, 3, 4, 11] * 3),
    "b": np.arange(24) % 5 < 2,
    "v": _rng.normal(0, 2, (3, 24)),
}

Point = collections.namedtuple("Point", "east north")


@dataclasses.dataclass
class Spring:
    stiffness: float

    def force(self, stretch):
        return -self.stiffness * stretch

    def __call__(self, stretch):
        return self.force(stretch) + 1


def clamp(value, low=-1.0, *, high=1.0):
    if value < low:
        return low
    if value > high:
        return high
    return value


def collatz(start):
    steps = 0
    while start > 1:
        start = start // 2 if start % 2 == 0 else 3 * start + 1
        steps += 1
    return steps


def traced(function):
    @functools.wraps(function)
    def wrapper(*args, **named):
        return function(*args, **named) + 1

    return wrapper


NAMES = {
    **{name: getattr(hawk, name) for name in ("Scalar", "Index", "Bool", "Vector")},
    "np": np,
    "math": math,
    "vec": vec,
    "Point": Point,
    "clamp": clamp,
    "collatz": collatz,
    "SPRING": Spring(2.5),
    "HALF_CLAMP": functools.partial(clamp, high=np.float64(0.5)),
    "WRAPPED": traced(clamp),
    "LIST": [0.5, -1.25, 3.0, 7.5, 2.0, 9.0],
    "LONG": [k / 7 for k in range(40)],
    "ARRAY": np.arange(18.0).reshape(6, 3) / 4,
    "OPTIONS": {"gain": 3.0, "mode": "fast"},
}

EXPRESSIONS = """
x + y, x - y, x * y, x / y, x // y, x % y, -x, +x
n + m, n - m, n * m, n / m, n // m, n % m, -m, +m, ~m
n & m, n | m, n ^ m, m << n, m >> n, m >> 70, 1 << n
x + n, n - x, x * m, x / m, x // m, m % y, b + b, b * x, -b, b / 2
m**n, m**2, m**0, 2**n, x**2, x**1, x**0, 2**-2, 2.0**m, b**n
x < y, x <= y, x > y, x >= y, x == y, x != y, n < x, n == x, b == n, b < 1
0 < x < 2, x < y <= 2 < n, n == m != 2, 1 < 2 < x
m != 1 and n // (m - 1) > 0, m == 1 or n // (m - 1) > 0, 0 < n <= 12 // n
x and y, x or y, n and m, n or m, b and x > 0, b or x > 0, not x, not n, not b
x and y and 2.0, 0 or n, 1 and x, None or x, () or x, b & (x > 0), b | (x > 0), b ^ True
x if b else y, n if x > 0 else m, (x, n) if b else (y, m), 1.0 if n == 0 else 2.0 if n == 1 else x
n in (1, 3), n not in [2], x in {0.5, 1.0}, n in range(2, 4), n in (), m in (n, -n), 2 in LIST
x is None, x is not None, OPTIONS['mode'] == 'fast', 'gain' in OPTIONS
abs(x), abs(m), abs(b), min(x, y), max(x, y, 1.0), min([n, m]), max(v), max(x, y, key=abs)
int(x), int(b), float(n), float(b), bool(x), bool(n), round(x), round(n), float('inf')
round(x, 1), round(y, 2), round(x, 0), round(m, 1), divmod(m, 4), divmod(x, y), pow(m, 2)
sum([n, m, b]), sum((n, m), 7), sum(v), sum(k * n for k in range(4)), sum([])
len(v), len(LIST), len((x, y)), len(range(m)), len(range(m, n, 2)), len(range(n, m, -3))
any([b, x > 1]), all([b, x > 1]), any(v > 1), all(q > -2 for q in v), any([]), all([])
tuple(a * q for a, q in zip((x, y), v)), tuple(i * q for i, q in enumerate(v, 1))
tuple(reversed((x, y, 1.0))), list(reversed(range(3))), sorted(-k for k in (1, 3, 2))
[i * j * x for i in range(3) if i for j in range(i)], {k: k * x for k in (1, 2)}[2]
(x, y, n)[1:], (x, y, n)[::-1], [x, y][-1], (x,) + (y,), [n] * 2, (*v, *[x])
LIST[n], LIST[-n], LIST[b], LIST[1:][n - 1], range(5, 50, 3)[n], LONG[n * n]
ARRAY[n], ARRAY[n, n % 3], ARRAY[n][1], ARRAY[n, -1], ARRAY[-2, n % 3], ARRAY[:, 1][n]
v[n % 3], v[-(n % 4)], (x, y, 1.0)[n % 3], [(x, n), (y, m)][n % 2], [v, 2 * v][n % 2]
np.array([v, -v])[n % 2], np.array([v, -v])[n % 2, n % 3]
v + v, v * x, x / v, -v, abs(v), v - ARRAY[1], v[::-1], v[1:] * 2, v > 0, v * (1, 2, 3)
np.cross(v, ARRAY[1]), v.sum(), v.max(), v.min(), v.prod(), np.clip(v, -1, 1), v.shape
vec(x, 1, n), vec(v, x), np.array([x, n]), np.zeros(3) + x, np.zeros_like(v), np.array([n, 2])
np.array([[x, y], [1, 2]]).T, ARRAY[:2] * v, np.where(v > 0, v, x), np.eye(3) @ v
math.sqrt(abs(x)), math.floor(x), math.ceil(x), math.trunc(x), math.fabs(m), math.fmod(x, y)
math.copysign(x, y), math.isnan(x), math.isinf(x), math.isfinite(x), math.pi * x, math.radians(x)
math.isclose(x, y), math.prod([x, y, n]), math.factorial(5) * x, math.degrees(x)
np.sqrt(abs(x)), np.floor(x), np.rint(x), np.sign(x), np.sign(m), np.minimum(x, y), np.square(x)
np.heaviside(x, 0.5), np.signbit(x), np.logical_and(x, n), np.remainder(m, 4), np.fmax(x, y)
clamp(x), clamp(x, 0.0), clamp(high=y, value=x), clamp(*(x, y)), clamp(x, **{'high': 2.0})
collatz(n + 20), HALF_CLAMP(x), WRAPPED(x), SPRING.force(x), SPRING(x), SPRING.stiffness
(lambda a, c=2: a * c)(x), (lambda *a, **k: a[1] + k['z'])(x, y, z=n), dict(key=x)['key']
Point(x, y).north, Point(north=x, east=n)[0], OPTIONS.get('absent', x), OPTIONS['gain'] * x
(z := x * 2) + z, (w := x > 0) and b and w
np.uint32(np.int64(-9)), int(np.int32(np.int64(2**31))), int(np.int32(x)), int(np.int64(b))
""".strip().splitlines()

STATEMENTS = """
# if, elif and else
if x > 1: r = 1.0
elif x > 0: r = y
elif b: r = -y
else: r = x
return r

# a number that is an integer on one path is a float if it is one on another
r = 1
if b: r = x
return r / 2

# constant tests choose before anything is compiled
if OPTIONS["mode"] == "slow": return undefined_name
elif LIST: return x

# a swap in a run-time loop
a, c = 2, 5
for _ in range(n): a, c = c, a + c
return a, c

# ranges of every form
s = 0
for i in range(m, n): s = 3 * s + i
for i in range(n, m, -2): s = 3 * s + i
for i in range(1, 9, m): s = 3 * s + i
for i in reversed(range(m, n, 3)): s = 3 * s + i
return s

# ranges whose span overflows
s = 0
for i in range(2**62 + n, -(2**62) - 9): s += 1000
for i in range(-(2**62) - n, 2**62 + 9, 2**62): s += i // 2**60
for i in range(-5 - n, 2**63 - 1):
    if i > 0: break
    s += 1
return s

# the loop's variable outlives it, and assigning it changes no turn
i = -1
s = 0
for i in range(n):
    i *= 2
    s += i
for j in range(30): s += j
return i, j, s

# the range is evaluated once
k = n
for i in range(k): k += 1
return k

# break, continue and else
s = 0.0
for i in range(n):
    if i == m: break
    if i % 2: continue
    s += x
else: s -= 100
return s

# the same in a short constant loop and a long one
s = 0.0
for i in range(4):
    if i == m: break
    if i == n: continue
    s += x
else: s -= 100
for i in range(100):
    if i == m * 9: break
    if i == n: continue
    s += y
else: s -= 1000
return s, i

# while with else, and a test that assigns
k, s = n, 0
while (k := k - 1) > 0:
    if k == m: break
    s += k
else: s = -s
return k, s

# while True
k = 0
while True:
    k += 1
    t = k * x
    if k > n: break
return k, t

# an inner else breaks the outer loop
s = 0
for i in range(n):
    for j in range(i):
        if j == m: break
    else:
        s += 1
        if i > 2: break
        continue
    s += 10
return s

# return from nested loops
for i in range(n):
    j = 0
    while j < 3:
        if i * j == m: return i, x
        j += 1
return -1, y

# a counter that turns into a float
s, t, u = 0, 0, 0
for _ in range(n): u, t, s = t, s, s + x
return s / 2, t / 2, u / 2

# nested accumulators that each turn into floats
a = 0
for i in range(n):
    c = 0
    for j in range(i):
        d = 0
        for k in range(j): d += x
        c += d
    a += c
return a / 2

# one helper with a loop, for integers and then for floats
def total(item):
    s = 0
    for _ in range(n): s += item
    return s
whole, real = 0, 0
for _ in range(n):
    whole += total(m) & 7
    real += total(x)
return whole, real / 2

# temporaries in a loop with exits, and one that is read later
kept = prev = s = 0.0
for i in range(n):
    a = x * i
    kept = a + 1
    if a > 2: break
    c = a + prev
    prev = c
    if i == m: continue
    d = c * y
    s += d
return kept, s

# unpacking
a, (c, d), *rest = x, (y, n), m, b
first, *_, last = v
[p, q] = r = x, y
return a, c, d, rest, first, last, p, q, r

# every augmented operator
a, k = x, m
a += y; a -= 1; a *= y; a /= 3; a //= 0.25; a %= 7; a **= 2
k <<= 2; k |= n; k &= 61; k ^= 5; k >>= 1
return a, k

# annotations, docstrings and pass
"text"
a: float = x
c: int
pass
return a

# a vector's items and slices
w = v.copy()
w[0] = x
w[1] += w[0]
w[1:] *= 2
w[0], w[2] = w[2], w[0]
if b: w[-1] = n
return w

# a vector under a run-time index
w = v.copy()
w[n % 3] = x
for i in range(n): w[i % 3] += w[-(i % 2)]
k = 0
while k < 3:
    w[k] *= k
    k += 1
return w

# a matrix under a run-time index
a = np.zeros((2, 3))
a[n % 2] = v
a[1, n % 3] += x
return a

# a constant array as a loop's first value
w = np.zeros(3)
for _ in range(n): w = w + v
return w

# two names for one list
a = [x]
c = a
c.append(y)
c += [1.0]
a[0] = 2.0
a.extend(a)
return a, c

# a list grown in a long constant loop
a = []
for i in range(20): a.append(x * i)
return a

# lists filled in long constant loops
a, c, rows = [0.0] * 20, [], [[k, 1.0] for k in range(20)]
for i in range(20):
    a[i] = x * i
    c += [a[i - 1]]
for row in rows: row[1] += y
return a, c, rows

# an else that needs unrolling does not make its loop run twice
s, a = x, []
for i in range(20): s += y
else:
    for k in range(30): a.append(s + k)
    s += (np.ones(25) * x)[n]
return s, a

# a loop that turns out to need unrolling starts afresh
s, big = x, 2**70
for i in range(20):
    s += y
    big //= 2
return s, big

# a tuple grown in a long constant loop
a = ()
for i in range(20): a += (x * i,)
return a

# a long constant loop that starts from None
best = None
for q in LONG:
    if best is None or abs(q - x) < best: best = abs(q - x)
return best

# a loop sees changes to its list
a = [x, y, 1.0, 2.0]
for i, q in enumerate(a):
    if i < 3: a[i + 1] += q
s = 0.0
for p, q in zip(a, reversed(a)):
    a[1] = a[2] = q
    s += p
return a, s

# long loops over constants, pairs and rows
s = 0.0
for i, (p, q) in enumerate(zip(LONG, LONG[1:])): s = s * 0.5 + p * q * i + x
for row in np.arange(60.0).reshape(20, 3): s += row[1] * v[0]
for i in range(20): s += ARRAY[i % 6 - 3, 0] + LIST[i % 6 - 3]
return s

# a function sees later assignments, and a default does not
a = x
late, early = (lambda: a), (lambda a=a: a)
if b: a = y
for _ in range(n): a = late() + 1
return late(), early()

# lambdas of a comprehension share its variable
fs = [lambda: k for k in (x, y)]
k = 5.0
return fs[0](), k

# a returned function sees the path that returned it
def make(a):
    f = lambda: k
    k = 1.0
    if a > 0: return f
    k = 2.0
    return f
return make(x)()

# an inner function's names are its own
a = x
def f(c):
    a = c * 2
    return a
return f(y), a

# recursion that constants end
def power(a, k): return 1.0 if k == 0 else a * power(a, k - 1)
return power(x, 5)

# a helper changes its vector on one path and returns it there
def f(w):
    if b:
        w *= 2
        return w
    return -w
return f(v.copy())

# a helper fills a list
def fill(items): items.append(x)
a = []
fill(a)
return a

# a long chain with constant tests in it
if n == 0: r = x
elif False: r = undefined_name
elif 6 // n == 6: r = y
elif m == 1: return -1.0
elif m == 2: r = 2.0
elif x > 3: r = 3.0
elif x < -3: r = 4.0
elif b: r = 5.0
elif y > 1: r = 6.0
elif True: r = 7.0
elif undefined_name: r = 8.0
return r

# a long chain whose tests assign
if (r := n - 1) == 0: pass
elif (r := n - 2) == 0: pass
elif (q := m) == 1: r = q
elif m == 2: r = q + 1
elif m == 3: r = q + 2
elif m == 4: r = q + 3
elif m == -1: r = q + 4
elif m == -4: r = q + 5
elif m == 11: r = q + 6
return r

# an assert that holds
assert n >= 0, "negative"
return x

# a dict of results
return {"sum": x + y, "pair": (n, v)}
""".strip()
BLOCKS = dict(re.findall(r"^# (.*)\n((?:.+\n?)+)", STATEMENTS, re.MULTILINE))


def leaves(value):
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def assert_as_python(body):
    text = HEADER + textwrap.indent(body, "    ")
    names = {**NAMES, "hawk": hawk, "text": text}
    found = leaves(eval("hawk.kernel(text, contract=False)", names)(**PLANES))
    exec(text, names)
    samples = [
        {k: a[..., i].copy() if a.ndim > 1 else a[i].item() for k, a in PLANES.items()}
        for i in range(len(PLANES["x"]))
    ]
    results = zip(*(leaves(names["body"](**sample)) for sample in samples), strict=True)
    for k, (plane, values) in enumerate(zip(found, results, strict=True)):
        expected = np.moveaxis(np.array(values), 0, -1)
        np.testing.assert_array_equal(plane, expected, f"result {k}", strict=True)
        np.testing.assert_array_equal(np.signbit(plane), np.signbit(expected), f"result {k}")


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(expression):
    assert_as_python(f"return {expression}")


@pytest.mark.parametrize("title", BLOCKS)
def test_statements(title):
    assert_as_python(BLOCKS[title])
