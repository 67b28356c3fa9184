"""What random kernels are made of: parameters, and forms of expressions and statements.

In a form, `<type>` is any expression of that type, and `<T>` one of the form's own. A `count` is a
small Python int that is not negative. NumPy's scalars give Python the kernel's inf and wrap-around,
and `nonzero` makes them raise where Python's ints would.
"""

import numpy as np

CASTS = {"i64": "np.int64", "i32": "np.int32", "u32": "np.uint32"}
PLANES = {
    "float": "Scalar",
    "i64": "Index",
    "i32": "Int32",
    "u32": "UInt32",
    "bool": "Bool",
    "vector": "Vector[3]",
}
TYPES = ["float", "float", *PLANES, "pair"]
INPUTS = {f"in_{type}": type for type in PLANES} | {"other": "float"}
PARAMS = {"gain": "float", "turns": "i64"}
OUTPUTS = {f"out_{type}": type for type in PLANES}
ARRAYS = {
    "table": "Table[Scalar]",
    "knots": "Table[Scalar]",  # sorted, and as long as `table`
    "grid": "Table[Int32, 2]",
    "points": "Table[Vector[3]]",
    "series": "Series[Scalar]",
    "notes": "Mutable[Series[Index]]",
    "trail": "Mutable[Series[Vector[3]]]",
    "tally": "Mutable[Table[Index]]",
    "mass": "Mutable[Table[Scalar]]",
    "least": "Mutable[Table[Int32]]",
    "peak": "Mutable[Table[Scalar]]",
    "flips": "Mutable[Table[UInt32]]",
    "own": "Mutable[Table[UInt32]]",  # an item for each sample
}
#: A kernel declares those that it uses.
DECLARATIONS = {
    **{name: PLANES[type] for name, type in INPUTS.items()},
    **{name: f"Param[{PLANES[type]}]" for name, type in PARAMS.items()},
    **{name: f"Mutable[{PLANES[type]}]" for name, type in OUTPUTS.items()},
    **ARRAYS,
    "life": "Index",  # small, and very uneven
    "age": "Mutable[Index]",
    "done": "Terminated",
}

CONSTANTS = {
    "LIST": [0.5, -1.25, 3.0, 7.5, -0.0],
    "ARRAY": np.arange(12.0).reshape(4, 3) / 7,
    "LONG": tuple(k / 3 - 2 for k in range(19)),
}
LITERALS = {
    "float": [
        *("1.0", "0.0", "(-0.0)", "0.5", "(-2.5)", "0.1", "3.0", "2.0", "(-1.0)"),
        *("1e300", "1e-310", "math.inf", "math.nan"),
    ],
    "bool": ["True", "False", "(life > 1)", "(life < 4)", "(turns > 1)", "(step_index() == 1)"],
    "count": [
        *"01234",
        *("int(step_index() % 5)", "int(sample_index() % 2)", "int(turns)"),
        *("int(life % 5)", "int(life % 3)", "int(life // 3)"),
    ],
    **{
        type: [f"{cast}({k})" for k in (0, 1, 3, 100, 2**31 - 1, 2**31 if type == "u32" else -1)]
        for type, cast in CASTS.items()
    },
    "vector": ["vec(<float>, 1, <float>)"],
    "pair": ["(<float>, <i64>)"],
}

_INTEGER = [
    *(f"(<T> {op} <T>)" for op in "+-*&|^"),
    *(f"(<T> {op} <count>)" for op in ("+", "-", "*", "<<", ">>")),
    *(f"(<T> {op} (<T> | 1))" for op in ("//", "%")),
    *("(<count> - <T>)", "(<T> // 7)", "(<T> % 5)", "(<T> // 4)", "(<T> ** 3)", "(<T> >> 31)"),
    *("(~<T>)", "(-<T>)", "abs(<T>)", "min(<T>, <T>)", "max(<T>, <T>)", "(<T> or <T>)"),
    *("(<T> + <bool>)", "<cast>(<i64>)", "<cast>(<i32>)", "<cast>(<u32>)", "<cast>(<count>)"),
    *("(<T> << (<T> & 63))", "(<T> >> (<T> & 63))", "np.sign(<T>)", "np.clip(<T>, <T>, <T>)"),
    *("(<T> ** <count>)", "divmod(<T>, 3)[<count> % 2]", "(<T>, <T>, <T>)[<count> % 3]"),
    *("(lambda a, b: a // b if b else a)(<T>, <T>)", "(lambda a: a * a - a)(<T>)"),
]
EXPRESSIONS = {
    "float": [
        *(f"(<T> {op} <T>)" for op in "+-*+-*"),
        *(f"(<T> {op} np.float64(<T>))" for op in ("/", "/", "//", "%")),
        *("(<T> * <T> + <T>)", "(<T> - <T> * <T>)", "(<T> / 3.0)", "(<T> / 0.1)", "(<T> / 4)"),
        *("(-<T>)", "abs(<T>)", "min(<T>, <T>)", "max(<T>, <T>, <T>)", "(<T> and <T>)"),
        *(f"np.{name}(<T>)" for name in ("sqrt", "floor", "ceil", "trunc", "rint", "sign")),
        *("np.copysign(<T>, <i32>)", "np.minimum(<T>, 1.5)"),
        *("np.float64(np.where(<bool>, <T>, <T>))", "np.maximum(-2.5, <T>)", "fma(<T>, <T>, <T>)"),
        *("(<T> * <count>)", "(<T> + <i32>)", "(<T> - <bool>)", "float(<i64>)", "(<u32> / 3)"),
        *("<vector>[1]", "<vector>[<count> % 3]", "<pair>[0]", "LIST[<count> % 5 - 2]"),
        *("ARRAY[<count> % 4, <count> % 3]", "(<T>, <T>, 1.5)[<count> % 3]", "sum(<vector>)"),
        *("(lambda q: q * <T>)(<T>)", "max(q * <T> for q in (1.5, -2.0))"),
        "(np.arange(18.0) * <T>)[<count> % 18]",  # a long constant loop around this must unroll
        *("table[<i64> % len(table)]", "table[<count> % len(table)]", "series[<count> % 3]"),
        *("(table[life] if life < len(table) else <T>)", "series[<i64> % len(series)]"),
        *("points[<count> % 2, <count> % 3]", "trail[<count> % 3][1]", "max(series)", "sum(table)"),
        *("np.square(<T>)", "(np.float64(<T>) % 1.0)", "(np.float64(<T>) // 0.5)"),
        *("float(<i32> if <bool> else <T>)", "(<i32> / <u32>)", "(<T> * <bool>)", "(0.0 - <T>)"),
        *("np.outer(<vector>, <vector>).T[<count> % 3, 1]", "[<T>, <T>][<bool> + 0]"),
        # In a constant array, unlike a vector, a negative run-time index is a fault.
        *("vec(<vector>)[<count> % 3 - 3]", "((<count> - 2) / (<count> + 1))"),
        *("(lambda a: a - a)(<T>)", "sum([p * q for p, q in zip(<vector>, LIST)])"),
    ],
    "i64": [
        *_INTEGER,
        *("(<i32> + <u32>)", "(<T> * <i32>)", "<pair>[1]", "(<u32> ^ <T>)", "(<T> // -3)"),
        *("notes[<count> % 3]", "notes[<T> % len(notes)]", "(<T> % (2**40 + 1))", "(life + <T>)"),
        *("np.searchsorted(knots, <float>)", "np.int64(int(min(9e18, max(-9e18, <float>))))"),
        *("np.int64(<i32> if <bool> else <u32>)", "np.int64(min(<i32>, <u32>))"),
        *("np.int64(round(min(1e15, max(-1e15, <float>))))", "max(notes)", "sum(notes)"),
        *("np.int64((<count> - 3) // 2)", "(<i32> // (<u32> | 1))", "(<u32> % (<i32> | 1))"),
    ],
    "i32": [*_INTEGER, "(<T> % -8)", "grid[<count> % 2, <T> % 3]", "grid[<i64> % len(grid)][2]"],
    "u32": _INTEGER,
    "bool": [
        *(f"(<float> {op} <float>)" for op in ("<", "<=", ">", ">=", "==", "!=", "<", ">")),
        *("(<i64> < <i64>)", "(<i32> >= <u32>)", "(<u32> > <count>)", "(<i32> < <float>)"),
        *("(<count> == <count>)", "(<count> < <count> <= <count>)", "(<count> in (0, 2, 3))"),
        *("(<T> and <T>)", "(<T> or <T>)", "(not <T>)", "(<T> ^ <T>)", "(<T> & <T>)"),
        *("(<T> != <T>)", "bool(<i32> & 1)", "bool(<i64> & 2)", "math.isnan(<float>)"),
        *("(not <float>)", "any(<vector> > 1.0)", "math.isfinite(<float>)", "(<u32> <= <u32>)"),
        *("(<i64> > <u32>)", "(<i64> == <i64>)", "(<i32> < 0)", "(<T> == <T>)", "(<T> | <T>)"),
        *("(<float> < <float> <= <float>)", "all(<vector> != <vector>)", "(<T> < <T>)"),
    ],
    "vector": [
        *("(<T> + <T>)", "(<T> * <T>)", "(<float> * <T>)", "(<T> / <float>)", "(-<T>)", "abs(<T>)"),
        *("vec(<float>, <float>, 2)", "<T>[::-1].copy()", "ARRAY[<count> % 4].copy()"),
        *("np.cross(<T>, <T>)", "np.where(<T> > 0, <T>, <float>)"),
        *("points[<i64> % len(points)].copy()", "trail[<count> % 3].copy()"),
    ],
    "pair": ["(<float>, <i64>)"],
    "count": [
        *("int(<i64> % 5)", "int(<u32> & 3)", "int(<bool>)", "((<T> + <T>) % 6)"),
        *("int(<i32> % 4)", "(len(table) % 4)"),
    ],
}

#: Python's library has other bits, so there each of these is a kernel of that one call.
UNARY = [
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "erf", "erfc"),
    *(arc + name + h for arc in ("", "arc") for name in ("sin", "cos", "tan") for h in ("", "h")),
]
BINARY = ["hypot", "arctan2", "fmod", "minimum", "maximum"]
ELEMENTARY = [
    *(f"{name}(<float>)" for name in UNARY),
    *(f"{name}(<float>, <float>)" for name in BINARY),
]
#: Python cannot judge a kernel that has one of these.
BEYOND_PYTHON = {
    "power": "power(<float>, <float>)",
    "norm": "norm(<vector>)",
    "dot": "dot(<vector>, <vector>)",
    "det": "det(mat(<vector>, <vector>, (1, 2, 4)))",
    "solve": "solve(mat((<float>, 1), (2, <float>)), <vector>[:2])[0]",
    "interp": "interp(<float>, knots, table)",
    "random": "rng(7).random()",
    "normal": "rng(turns).normal()",
    "NOISE_JVP": "NOISE_JVP(turns, <float>, <float>)",
    "NOISE_VJP": "NOISE_VJP(3, <float>, 1.0)",
    # It faults unless a value and its derivative share their draws.
    "NOISE_PAIR": "NOISE_PAIR(turns, <float>)",
}
DERIVATIVES = [form for name, form in BEYOND_PYTHON.items() if name.startswith("NOISE")]

#: No result of these depends on the order of the samples.
EFFECTS = (
    "tally[<count> % 3] += <i64>",
    "tally[<i64> % len(tally)] -= 1",
    "mass[<count> % 3] += <count> / 4",
    "atomic_min(least, <count> % 3, <i32>)",
    "atomic_max(peak, <i64> % len(peak), abs(<float>))",
    "own[sample_index()] = <u32>",
    "k = <count> % 3; tally[k] = tally[k] + <i64>",
    "k = <i64> % len(mass); mass[k] = 0.25 * <count> + mass[k]",
    "notes[<count> % 3] = <i64>",
    "notes[<i64> % len(notes)] ^= <i64>",
    "trail[<count> % 3] = <vector>",
    "trail[<count> % 3][<count> % 3] *= <float>",
)
#: Nor of these, which read what they change.
UPDATES = (
    "k = <count> % 3; old = tally[k]; tally[k] = <i64> - (3 - old)",
    "own[sample_index()] = own[sample_index()] * 3 + <u32>",
    "k = <count> % 3; least[k] = min(least[k], <i32>)",
    "if (new := <i32>) < least[(k := <count> % 3)]: least[k] = new",
    "flips[<count> % 3] ^= <u32>",
    "k = <i64> % len(flips); flips[k] = (lambda a, b: a ^ b)(flips[k], <u32>)",
)
# Each has a run-time part, since a fault among constants is refused at decoration.
FAULTS = (
    "assert <bool> or <bool> or in_bool",
    "<i32> // nonzero(np.int32(<count> * <count> - life))",
    "<i64> % nonzero(<i64> + life)",
    "LIST[<count> + life % 3]",
    "ARRAY[life % 3 + <count> * <count>]",
    "np.int64(int(<float> + life))",
    "table[<count> + <count>]",
    "notes[<count>] += 1",
    "tally[<count>] += 1",
    "if not (<bool> or <bool> or in_bool): raise KeyError('no')",
    "for _ in range(0, 3, int(life + <count>)): pass",
)
#: Indices that may be out of range, in the midst of an expression.
RISKS = {
    "float": ("table[<count> + life // 4]", "series[<count>]"),
    "i64": ("notes[<count>]", "(<T> // nonzero(life - <count>))"),
}
RANGES = (
    *("range(<count>)", "range(life)", "range(<count>, <count> + 2)", "range(3)", "range(0)"),
    *("range(<count> + 3, <count>, -2)", "range(0, 7, <count> + 1)", "(2, 0)", "range(turns)"),
    *("reversed(range(<count>))", "range(<count>)"),
)
#: Up to 2**64 turns, of which a kernel makes a few.
WIDE_RANGES = (
    *("range(<T>, <T>)", "range(<T>, <T>, <T> | 1)", "range(<T>, <T>, -3)", "range(<T>)"),
    *("reversed(range(<T>, <T>, <T> | 1))", "range(<T>, <i64>, <i32> | 1)"),
)
#: The cases for a count and a bool. `<c>` is a name that captures the count.
PATTERNS = (
    *("0, _", "(1 | 3), True", "[2, *_]", "_, False", "<c>, True", "<c>, _ if <bool>"),
    *("((0 | 2) as <c>, False) | (<c>, True)", "_, _ if <bool>", "1, 2, 3"),
)
SEQUENCES = ("LIST[:2]", "<vector>", "table", "reversed(series)", "series")
#: The host turns a test of a count against a goal into a loop's limit.
CONDITIONS = ("True", "<i> < 2 or <bool>", "<i> < life", "<i> + in_i64 <= out_i64 and <bool>")
FINISHES = (
    "done = step_index() >= life",
    "age += 1; done = age >= life",
    "age += 1; done = age > in_i64 or <bool>",
    "done = <bool> and <bool>",
    "done = step_index() + in_i64 > life or <bool> and <bool>",
)
