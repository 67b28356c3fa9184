"""Numerical routines over work arrays, as IR. With `is_open`, the Param `m` limits their loops."""

from gradients.scratch_programs import Writer


def tree(n, *, is_open=False):
    """An American option on a binomial tree of `n` levels, in one array."""
    w = Writer()
    values, levels = w.array(n + 1), w.m if is_open else w.term(n)

    def payoff(level, j):
        return w.x - w.convert(2 * j - level) * w.p / n

    def node(level, j):
        held, now = w.p * w.load(values, j) + (0.99 - w.p) * w.load(values, j + 1), payoff(level, j)
        w.store(values, j, w.select(held.lt(now), now, held))

    w.each(levels + 1, lambda j: w.store(values, j, payoff(levels, j) * payoff(levels, j)))
    w.each(levels, lambda i: w.each(levels - i, lambda j: node(levels - i - 1, j)))
    return w.kernel(w.load(values, 0), w.b)


def tridiagonal(n, *, is_open=False):
    """The Thomas algorithm, in place."""
    w = Writer()
    diagonal, right, rows = w.array(n), w.array(n), w.m if is_open else w.term(n)

    def fill(i):
        w.store(diagonal, i, 3 + w.x * w.convert(i) / n)
        w.store(right, i, w.a)

    def eliminate(i):
        factor = w.p / w.load(diagonal, i)
        w.store(diagonal, i + 1, w.load(diagonal, i + 1) - factor * w.b)
        w.store(right, i + 1, w.load(right, i + 1) - factor * w.load(right, i))

    def substitute(i):
        w.store(right, i, (w.load(right, i) - w.b * w.load(right, i + 1)) / w.load(diagonal, i))

    w.each(rows, fill)
    w.each(rows - 1, eliminate)
    w.store(right, rows - 1, w.load(right, rows - 1) / w.load(diagonal, rows - 1))
    w.each(rows - 1, lambda i: substitute(rows - 2 - i))
    return w.kernel(w.sum(rows, lambda i: w.load(right, i)) / n, w.b)


def heat(n, steps=None, *, is_open=False):
    """Explicit steps of the heat equation, between the two halves of an array."""
    w = Writer()
    cells, rate, steps = w.array(2 * n), w.p / 2, w.m if is_open else w.term(steps or n)

    def cell(old, new):
        left, own, right = (w.load(cells, old + offset) for offset in (-1, 0, 1))
        w.store(cells, new, own + rate * (left - 2 * own + right))

    def step(number):
        old = (number & 1) * n
        w.each(n - 2, lambda j: cell(old + j + 1, n - old + j + 1))

    w.each(2 * n, lambda j: w.store(cells, j, w.x * w.convert(j.mod(n) & 7)))
    w.each(steps, step)
    last = (steps & 1) * n
    return w.kernel(w.sum(n, lambda j: w.load(cells, last + j) * w.load(cells, last + j)) / n, w.b)


def product(n, *, is_open=False):
    """A matrix times a vector, each item of which is summed in its place."""
    w = Writer()
    matrix, given, found = w.array(n * n), w.array(n), w.array(n)
    rows = w.m if is_open else w.term(n)

    def add(i, j):
        w.store(found, i, w.load(found, i) + w.load(matrix, i * n + j) * w.load(given, j))

    def row(i):
        w.store(found, i, 0.0)
        w.each(rows, lambda j: add(i, j))

    w.each(n * n, lambda i: w.store(matrix, i, w.p * w.convert(i & 7) / n))
    w.each(n, lambda j: w.store(given, j, w.x + w.convert(j) / n))
    w.each(rows, row)
    return w.kernel(w.sum(rows, lambda i: w.load(found, i) * w.load(found, i)) / n, w.b)
