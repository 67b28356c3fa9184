"""What a kernel may not do with a table, constant arrays as tables, and the IR of tables."""

import re
import textwrap

import numpy as np
import pytest

import hawk
from hawk import Index, Mutable, Param, Scalar, Series, Table, Vector
from hawk.errors import CompileError, IRError
from hawk.ir import parse

LONG = np.arange(20_002.0)
PARAMETERS = (
    "i: Index, x: Scalar, t: Table[Scalar], g: Table[Scalar, 2], h: Mutable[Table[Int32]], "
    "v: Mutable[Table[Vector[3]]], b: Mutable[Table[Bool]], s: Mutable[Series[Int32]]"
)


@hawk.kernel
def shift(i: Index, source: Table[hawk.Int32], target: Mutable[Table[hawk.Int32]]):
    target[i] = 0
    target[i + 1] = source[i]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("return t[x]", "must be one integer, not a float"),
        ("return t[i > 0]", "must be one integer, not a bool"),
        ("return g[:, 0]", "size is known only at run time"),
        ("return v[i, x]", "must be one integer, not a float"),
        ("return t[i, 0]", "no further axis"),
        ("return v[i, 3]", "out of bounds"),
        ("return g[i]", "cannot return a table"),
        ("return g[i, :, :]", "must be one integer, not a slice"),
        ("return sum(g)", "each item here is a table"),
        ("return max(zip(t, t))", "each item here is a tuple of 2"),
        ("return min(t, key=abs)", "go over it with a for statement"),
        ("return max(v)", "for vectors use minimum and maximum"),
        ("return list(zip(t, t))", "go over it with a for statement"),
        ("for pair in zip(t, (1, 2)): pass", "pairs only with other tables"),
        ("z = enumerate(t)\nfor p in z: pass\nfor p in z: pass", "can be used once"),
        ("t[i] = x", "declare it Mutable[Table[Scalar]]"),
        ("g[i][0] += x", "declare it Mutable[Table[Scalar, 2]]"),
        ("h = 0", "assign to an item"),
        ("g += 1", "read-only"),
        ("h[i] /= 2", "cannot hold a float"),
        ("h[i] += x", "cannot hold a float"),
        ("h[i] = 2**40", "does not fit int32"),
        ("v[i] = (1, 2)", "cannot hold a tuple of 2"),
        ("b[i] += 1", "cannot be added to"),
        ("b[i] -= True", "cannot be added to"),
        ("for item in v: item[0] = 1", "would not change the sequence"),
        ("atomic_add(s, i, 1)", "no other sample sees"),
        ("atomic_add(LONG, i, 1)", "takes a Mutable[Table[...]]"),
        ("LONG[i] = x", "belongs to the code around"),
        ("return searchsorted(g, x)", "along one axis"),
        ("return searchsorted(t, x, 'up')", "'left' or 'right'"),
        ("return interp(x, (0, 1), LONG)", "of one length"),
        ("return interp2(x, x, t, t, t)", "two axes"),
        ("shift(i, t, h)", "takes 'source' as Table[Int32], but 't' is Table[Scalar]"),
        ("shift(i, h, s)", "takes 'target' as Mutable[Table[Int32]]"),
        ("shift(i, h, h)", "gets 'h' as both 'source' and 'target'"),
    ],
)
def test_a_misuse_is_refused(body, text):
    with pytest.raises(CompileError, match=re.escape(text)):
        hawk.kernel(f"def k({PARAMETERS}):\n{textwrap.indent(body, '    ')}")


@pytest.mark.parametrize(
    "declare",
    [
        lambda: Table[Scalar, 0],
        lambda: Table[Scalar, 33],
        lambda: Table[Scalar, True],
        lambda: Table[Mutable[Scalar]],
        lambda: Table[Table[Scalar]],
        lambda: Table[float],
        lambda: Series[Scalar, 2],
        lambda: Param[Table[Scalar]],
        lambda: Mutable[Table],
    ],
)
def test_a_bad_declaration_is_refused(declare):
    with pytest.raises(TypeError, match=r"needs .* as in "):
        declare()


def test_a_tables_own_axes_come_first():
    @hawk.kernel
    def pick(i: Index, t: Table[Vector[3]]):
        return t[i]

    t = np.arange(6.0).reshape(2, 3)
    assert pick([1], t).T.tolist() == [[3, 4, 5]]
    with pytest.raises(ValueError, match="own axes come first"):
        pick([1], t.T)


@pytest.mark.parametrize(
    ("index", "wanted"),
    [
        ("t[-1, 0]", None),
        ("t[i, 0]", None),
        ("LONG[i]", None),
        ("LONG[-1 if i else 0]", None),
        ("t[0, 3 * i]", None),
        ("t[0, -2 * i]", None),
        ("t[0, i]", 7),
        ("LONG[-1]", 20_001),
        ("(4, 5)[i]", 5),
        ("vec(4, 5)[i]", 5),
    ],
)
def test_a_negative_index_is_a_fault_in_a_table_and_counts_from_the_end_elsewhere(index, wanted):
    kernel = hawk.kernel(f"def k(i: Index, t: Table[Vector[2]]): return {index}")
    if wanted is None:
        with pytest.raises(IndexError, match="sample 0"):
            kernel([-1], [[6, 7]])
    else:
        assert kernel([-1], [[6, 7]]) == wanted


def test_a_constant_loop_over_a_constant_array_means_what_python_means():
    def short(x: Scalar):
        for k in range(100):
            x2 = LONG[k - 99] + LONG[k - 100]
        return x2 + x

    def too_long_to_unroll(x: Scalar):
        total = x
        for k in range(len(LONG)):
            if k > 0:
                total += LONG[k - 1]
            if k == 50:
                break
        return total

    for function in (short, too_long_to_unroll):
        assert hawk.kernel(function)([1.0]) == function(1.0)


@pytest.mark.parametrize(
    ("body", "fault"),
    [("pass", False), ("for a, b in zip(t, u, strict=True): pass", True)],
)
def test_only_a_strict_zip_of_tables_needs_one_length(body, fault):
    kernel = hawk.kernel(f"""
def k(t: Table[Index], u: Table[Index]):
    {body}
    total = 0
    for a, b in zip(t, u):
        total += a * b
    return total
""")
    if fault:
        with pytest.raises(ValueError, match="strict zip"):
            kernel([1, 2, 3], [10, 100], samples=1)
    else:
        assert kernel([1, 2, 3], [10, 100], samples=1) == 210


SLOTS = """table t: f64[*, 2]  mutable_table m: i32[*, *]  mutable_table b: bool[*]
    mutable_series s: i32[*]  input x: f64"""


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("%a: f64 = read(i64(0)) <t[2]>", "no element 2"),
        ("%a: f64 = read(i64(0)) <x[0]>", "no element 0"),
        ("%a: f64 = read(i64(0)) <none[0]>", "no element 0"),
        ("%a: f64 = load() <t[0]>", "no row 0"),
        ("%a: f32 = read(i64(0)) <t[0]>", "mistypes"),
        ("%a: f64 = read(i32(0)) <t[0]>", "mistypes"),
        ("%a: i32 = peek(i64(0)) <m[0]>", "mistypes"),
        ("write(i64(0)) <s[0]>", "mistypes"),
        ("write(i64(0), i32(0), i32(0)) <s[0]>", "cannot take"),
        ("%a: i32 = read(i64(0)) <s[0]>", "cannot take the mutable_series"),
        ("%a: f64 = peek(i64(0)) <t[0]>", "cannot take the table"),
        ("write(i64(0), f64(0)) <t[0]>", "cannot take the table"),
        ("%a: i32 = atomic_add(i64(0), i32(1)) <s[0]>", "cannot take the mutable_series"),
        ("%a: bool = atomic_add(i64(0), bool(True)) <b[0]>", "cannot take"),
        ("%a: bool = atomic_cas(i64(0), bool(True)) <b[0]>", "cannot take"),
        ("%a: i64 = length() <t[1]>", "no axis 1"),
        ("store s[0] = i32(0)", "no row 0"),
        ("table u: f64", "cannot have 0 axes"),
        (f"series u: f64[{'*, ' * 32}*]", "cannot have 33 axes"),
        (f"table u: f64[{'*, ' * 32}*]", "cannot have 33 axes"),
        (f"table u: f64[{'*, ' * 32}{'1, ' * 31}1]", "too many axes"),
        ("input u: f64[*]", "cannot have 1 axes"),
    ],
)
def test_ill_formed_access_is_refused(line, text):
    parse(f"program p {{ {SLOTS} %a: f64 = read(i64(0)) <t[1]> }}")
    with pytest.raises(IRError, match=text):
        parse(f"program p {{ {SLOTS} {line} }}")
