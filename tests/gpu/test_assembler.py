"""What a real driver's assembler has got wrong, where the PTX was right."""

import numpy as np
import pytest

import eagle
import hawk

SOURCE = """
def largest(n, notes):
    m, turns = np.uint32(2147483647), 0
    for i in reversed(range(n, n, n | 1)):
        notes[0] = notes[0] * 3 + i
        turns += 1
        if turns > 9:
            break
        m += m << turns
    return m


def late(
    a: UInt32, n: Int32, notes: Mutable[Series[Index]], out: Mutable[UInt32], done: Terminated
):
    m = largest(n, notes) | 1
    out = {}
    done = notes[0] > 0
"""


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("a - m", [2**31 + 1, 0, 5]), ("a % m", [0, 0, 5]), ("a // m", [0, 1, 1])],
)
def test_a_constant_that_only_the_assembler_sees_keeps_its_sign(expression, expected):
    plan = eagle.deploy(hawk.kernel(SOURCE.format(expression)), ("cuda",))
    a, n = np.uint32([0, 2**31 - 1, 2**31 + 4]), np.int32([0, 1, 2])
    assert eagle.simulate(plan, a, n, np.zeros((1, 3), int), max_steps=1).out.tolist() == expected
