"""A helper means in a kernel what it means in Python."""

import functools

import numpy as np
import pytest

import hawk
from hawk import Scalar

X = np.array([1.0, -2.5])


def scaled(k, x):
    return k * x


class Shifted(functools.partial):
    def __call__(self, x):
        return self.func(*self.args, x) + 1


class BySuper(functools.partial):
    def __call__(self, *args, **named):
        return 2 * super().__call__(*args, **named)


class ByName(functools.partial):
    def __call__(self, x):
        return -functools.partial.__call__(self, x)


class Plain(functools.partial):
    pass


_Spring__rest = 0.25


class Spring:
    def __init__(self, k):
        self.__k = k

    def __stretch(self, __x):
        return __x - __rest  # noqa: F821

    def __call__(self, x):
        def __twice(y):
            return 2 * y

        return __twice(self.__k * self.__stretch(x))


class _Stiffer(Spring):
    def __init__(self):
        super().__init__(3.0)
        self.__k = 8.0

    def __call__(self, x):
        return super().__call__(x) + self.__k


HELPERS = [
    *(kind(scaled, 4.0) for kind in (Shifted, BySuper, ByName, Plain)),
    Spring(2),
    _Stiffer(),
]


@pytest.mark.parametrize("helper", HELPERS, ids=lambda helper: type(helper).__name__)
def test_subclasses_and_private_names_give_pythons_answer(backend, helper):
    @hawk.kernel
    def use(x: Scalar):
        return helper(x)

    assert backend.run(use, X).tolist() == helper(X).tolist()


def test_a_tuple_with_its_own_indexing_is_not_read_as_a_plain_one():
    class FromOne(tuple):
        def __getitem__(self, i):
            return tuple.__getitem__(self, i - 1)

    items = FromOne((10.0, 20.0))
    assert hawk.kernel("def first(x: Scalar): return x * items[1]")(X).tolist() == [10, -25]
    assert hawk.kernel("def pick(i: Index): return items[i]")([1, 2]).tolist() == [10, 20]


def test_an_operator_of_a_subclass_is_never_passed_over():
    class Percent(float):
        def __mul__(self, other):
            return float(self) / 100 * other

    class Newest(list):
        def __iter__(self):
            return iter(self[::-1])

    for value, words in [(Percent(50), "own __mul__"), (Newest([1.0]), "own __iter__")]:
        with pytest.raises(hawk.HawkError, match=words):
            hawk.kernel(f"def f(x: Scalar): return sum([value]) * x  # {value}")
