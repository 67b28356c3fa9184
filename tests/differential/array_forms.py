"""What random kernels with arrays are made of: forms of expressions and statements.

`<row>` is an array of `N` floats, `<grid>` one of 3 by `N`, `<ints>` one of `N` integers, and
`<part>` one of floats with any length up to `N`. A type in capitals is a name of it. `<at>` is an
index into a row, and `<line>` one into a grid. `<#>` is a bound of a slice, and `<=>` repeats the
last of those.

Every number is a small whole one, so that NumPy's order of adding changes no bit.
"""

#: The names that each function has, and their types.
NAMES = {"a": "row", "b": "row", "c": "row", "m": "grid", "w": "grid", "p": "part", "q": "ints"}
NAMES |= {"s": "number", "k": "count"}

#: These use no name but `s` and `k`.
NEW = {
    "row": [
        *("np.zeros(N)", "np.ones(N)", "np.full(N, s)", "np.full(N, 2.0)", "(np.arange(N) + s)"),
        *("(np.arange(N) * 1.0)", "np.ones(2 * N)[::2]", "(np.arange(N + 3) - s)[2:-1]"),
    ],
    "grid": [
        *("np.zeros((3, N))", "np.full((3, N), s)", "np.ones((N, 3)).T"),
        "(np.arange(3 * N) + s).reshape(3, N)",
    ],
    "part": ["np.ones(N)[: k + 1]", "np.zeros(2)", "np.full(N, s)[1:]"],
    "ints": ["np.zeros(N, np.int64)", "np.arange(N)", "(np.arange(N) + k)"],
}

EXPRESSIONS = {
    "row": [
        *("<ROW>", "<ROW>", "<grid>[<line>]", "<grid>[<line>, :]", "<grid>.T[:, <line>]"),
        *("<row>[::-1]", "<row>[:]", "np.flip(<row>)", "np.asarray(<row>)", "<row>.reshape(N)"),
        *("<row>.copy()", "np.array(<row>)", "np.zeros_like(<row>)", "np.full_like(<row>, s)"),
        *("((<row> + <row>) % 19)", "((<row> * <number> - <row>) % 17)", "(-<row>)"),
        *("np.abs(<row>)", "np.maximum(<row>, <row>)", "np.where(<row> > <number>, <row>, 1.0)"),
        *("np.roll(<row>, 2)", "np.concatenate((<row>[2:], <row>[:2]))", "<row>[<ints> % N]"),
        *("(<grid>.sum(0) % 13)", "<grid>.max(axis=0)", "(<grid>[:, 1] @ <grid> % 11)"),
        *("<ints>.astype(float)", "(<row> if <test> else <row>)", "(<row>, <row>)[<count> % 2]"),
        *("<grid>.flatten()[N : 2 * N]", "np.clip(<row>, -2, <count>)"),
    ],
    "grid": [
        *("<GRID>", "<GRID>", "<grid>[::-1]", "<grid>[:, ::-1]", "<grid>.copy()", "<grid>.T.T"),
        *("((<grid> + <row>) % 19)", "np.array([<row>, <row>, <row>])", "<grid>[[2, 0, 1]]"),
        *("np.vstack((<grid>[1:], <row>))", "(<grid> if <test> else <grid>)"),
        "(<row>[:3, None] * <row> % 7)",
    ],
    "part": [
        *("<PART>", "<row>[<#>:]", "<row>[:<#>]", "<row>[<#>:<#>]", "<row>[<#>::-2]"),
        *("<row>[k % 2 :: <count> + 1]", "<part>[1:]", "<part>[::-1]", "<part>.copy()"),
        *("((<part> + <number>) % 19)", "((<row>[<#>:] * <row>[<=>:]) % 17)"),
        *("<grid>[<line>, :<#>]", "np.ones_like(<part>)"),
    ],
    "ints": [
        *("<INTS>", "<ints>[::-1]", "<ints>.copy()", "((<ints> * 3 + <count>) % 23)"),
        *("<row>.astype(np.int64)", "((<row> > <number>) * 1)", "(<ints> if <test> else <ints>)"),
    ],
    "number": [
        *("<row>[<at>]", "<row>[<at>]", "<grid>[<line>, <at>]", "<grid>[<line>][<at>]"),
        *("(<row>.sum() % 13)", "(<part>.sum() % 13)", "(<row> @ <row> % 11)", "<row>.max()"),
        *("<grid>.min()", "(sum(<part>) % 7.0)", "max(<row>)", "float(<ints>[<at>])"),
        *("((<number> + <number>) % 19)", "float(<count>)"),
    ],
    "count": [
        *("(len(<part>) % 5)", "int(<row>.argmax() % 5)", "int(<ints>[<at>] % 4)"),
        *("int(<number> % 4)", "int((<part> > 1).sum() % 3)"),
    ],
    "test": [
        *("(<number> > <number>)", "(<count> % 2 == 0)", "(life > 1)", "(k < 2)", "(s > 0)"),
        *("(<part> > 2).any()", "np.all(<row> >= 0)", "(<test> and <test>)", "(turns > 1)"),
    ],
    "at": ["(<count> % N)", "(-1 - <count> % N)", "(k * 37 % N)", "0", "1", "-1", "N // 2"],
    "line": ["(<count> % 3)", "(k % 3 - 1)", "0", "1", "-1"],
}
#: The simplest of each type that has no name of its own.
LEAVES = {
    "test": ["(life > 1)", "(k % 2 == 0)", "(s > 0)", "(turns > 1)"],
    "at": ["0", "-1", "2", "(k % N)"],
    "line": ["0", "2", "(k % 3)"],
}
BOUNDS = ["1", "2", "-1", "0", "N", "k", "k", "-k", "k - 2", "N - k", "k * 30"]

STATEMENTS = [
    *["<ROW> = <row>"] * 6,
    *["<ROW>[<at>] = <number>"] * 4,
    *["<ROW>[1:][<line>] += 7", "a = <GRID>[<line>]; a[<at>] -= 5"] * 3,
    *("<GRID> = <grid>", "<GRID> = <grid>", "<PART> = <part>", "<PART> = <part>"),
    *("<INTS> = <ints>", "s = <number>", "s = <number>", "k = <count>"),
    *("a, b = b, a", "a, b, c = b, c, a", "m, w = w, m", "a, b = <row>, <row>", "a, b, c = <grid>"),
    *("a = (a + <row>) % 19", "b = (b * 2 + 1) % 17", "m = (m + 1) % 19", "a, b = b, (a + b) % 19"),
    *("<row>[<at>] = <number>", "<row>[<at>] += 1", "<grid>[<line>, <at>] = <number>"),
    *("<grid>[<line>][<at>] -= 1", "<grid>[<line>] = <row>", "<grid>[:, <at>] = <number>"),
    *("<row>[:] = <row>", "<row>[1:] = <row>[:-1]", "<row>[<#>:] = <row>[<=>:]"),
    *("<part>[:] = <number>", "<grid>[...] = <row>", "<grid>[:] = <grid>", "<grid>[<line>] += 1"),
    *("a[:-1] += <row>[1:]; a[:] %= 23", "b[:] -= <row> * <number>; b[:] %= 23", "<PART> += 1"),
    *("c *= <row>; c %= 23", "m[:] += <row>; m[:] %= 23", "<ROW>[<#>:] -= 2", "<INTS> += 1"),
    *("<ints>[<at>] = <count>", "<ints>[:<#>] = <count>", "<ROW>[<row> > <number>] = <number>"),
    *("<ROW>[[0, 2]] = <row>[[2, 1]]", "a[<at>], b[<at>] = <number>, <number>"),
    *("for i in range(len(p)): p[i] = (p[i - 1] + i) % 11", "for r in <grid>: r[<at>] = <number>"),
    *("for x in <row>: s = (s * 2 + x) % 13", "for r in (a, b): r[<at>] += 1"),
    *("<ROW>[<row> < <number>] += 2", "<GRID>[<row>[:3] > 1] = <number>", "p[p > 1] -= 1"),
    *("<ROW>.fill(<number>)", "<row>[[<at>, 1]] = <number>, 3", "<grid>[:, [<at>, 2]] += 1"),
    *("<grid>[[<line>, 1]] = <grid>[[0, <line>]]", "<row>[<ints> % N] = <row>.copy()"),
    *("<ROW>[0] = 3.0; s = <ROW>[0]", "<ROW>[:2] = 2, 5", "<INTS>[-1] = 2; k = int(q[-1] % 4)"),
    "for i in range(18):\n    t = <row>.copy(); t[<at>] = i\n<ROW> = t; s = t[0]",
    "for i in range(k + 1):\n    t = (a + i) % 19; t[0] += 1; a, b = t, a",
    "def change(at):\n    a[at] = s\nchange(<at>); a = <row>; change(1)",
    "both = <row>, <row>\nfor i in range(k): both = both[1], (both[0] + 1) % 7\na, b = both",
    "for i, x in enumerate(a): b[-i] = (x + 1) % 11",
    "for x, y in zip(<row>, <part>): s = (s + x * y) % 13",
]
LOOPS = [
    *("for <i> in range(k):", "for <i> in range(life % 4):", "for <i> in range(<count> + 1):"),
    *("for <i> in range(2):", "for <i> in range(turns):"),
]
#: It is long enough to stay a loop.
LONG_LOOP = "for <i> in range(18):"

#: A number that tells each item of a name, and its place.
DIGESTS = {
    "row": "<> @ (np.arange(N) + 1)",
    "ints": "<> @ (np.arange(N) + 1)",
    "grid": "np.array([1, 5, 11]) @ (<> @ (np.arange(N) + 1))",
    "part": "<>.sum() + <>[::2].sum() + len(<>)",
    "number": "<>",
    "count": "<>",
}
