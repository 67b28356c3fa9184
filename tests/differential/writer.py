"""Writes a random kernel. Each variable keeps one type, so that Python means the same by it."""

import re

from differential import forms

_HOLE = re.compile(f"<({'|'.join(forms.EXPRESSIONS)})>")


def mentioned(text, names):
    words = set(re.findall(r"\w+", text))
    return [name for name in names if name in words]


class Writer:
    """`size` is about the most statements. `way` is "call", "masked" or "simulate"."""

    def __init__(self, choices, size, way):
        self.choices, self.left, self.way = choices, size, way
        self.has_faults = choices.chance(0.2)
        self.rare = choices.pick(
            [()] * 7 + [forms.ELEMENTARY] * 2 + [[*forms.BEYOND_PYTHON.values()], forms.DERIVATIVES]
        )
        self.lines, self.helpers, self.serial = [], [], 0
        self.readable, self.writable, self.result = {}, {}, None

    def name(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def leaf(self, type):
        names = [name for name, own in self.readable.items() if own == type]
        if names and not self.choices.chance(0.2):
            return self.choices.pick(names) + (".copy()" if type == "vector" else "")
        return self.fill(self.choices.pick(forms.LITERALS[type]), 0)

    def expression(self, type, depth):
        pick, chance = self.choices.pick, self.choices.chance
        if depth == 0 or not chance(0.8):
            return self.leaf(type)
        helpers = [form for form, result in self.helpers if result == type]
        if helpers and chance(0.3):
            form = pick(helpers)
        elif self.rare and type == "float" and chance(0.3):
            form = pick(self.rare)
        elif self.has_faults and type in forms.RISKS and chance(0.1):
            form = pick(forms.RISKS[type])
        elif chance(0.08):
            form = "(" + "<T> if <bool> else " * pick([1] * 12 + [2, 2, 9]) + "<T>)"
        else:
            form = pick(forms.EXPRESSIONS[type])
        form = form.replace("<T>", f"<{type}>").replace("<cast>", forms.CASTS.get(type, ""))
        return self.fill(form, depth - 1)

    def fill(self, form, depth):
        def filling(hole):
            return self.choices.expression(lambda: self.expression(hole[1], depth))

        return _HOLE.sub(filling, form)

    def write(self, level, form, depth=2):
        self.lines.append("    " * level + self.fill(form, depth))

    def block(self, level, in_loop, most=3, **extra):
        """Statements, whose new names are not used after them."""
        outer = self.readable, self.writable
        self.readable, self.writable = extra | self.readable, dict(self.writable)
        self.statements(level, in_loop, most, 0.4)
        if self.choices.chance(0.08):
            self.exit(level, in_loop)
        self.readable, self.writable = outer

    def statements(self, level, in_loop, most, probability):
        start = len(self.lines)

        def statement():
            if self.left > 0 or len(self.lines) == start:
                self.statement(level, in_loop)

        self.choices.repeat(statement, 1, most, probability)

    def statement(self, level, in_loop):
        self.left -= 1
        kinds = [self.assignment] * (1 + 2 * level) + [self.effect]
        if self.left > 0:
            kinds += [self.early_exit] * (2 if in_loop else 1)
            kinds += [self.branch, self.branch, self.loop, self.loop] * (level < 4)
            kinds += [self.loop] * (level == 1)
        if self.has_faults and self.choices.chance(0.25):
            self.write(level, self.choices.pick(forms.FAULTS), depth=1)
        self.choices.pick(kinds)(level, in_loop)

    def assignment(self, level, in_loop):
        (a, type), (b, other) = (self.choices.pick([*self.writable.items()]) for _ in "ab")
        options = [f"{a} = <{type}>", f"{a}, {b} = <{type}>, <{other}>"]
        if type not in ("bool", "pair"):
            options += [f"{a} {op}= <{type}>" for op in "+-*"]
        if type == "vector":
            options += [f"{a}[0] = <float>", f"{a}[<count> % 3] += <float>"]
            options += [f"{a}[1:] = {a}[:2] * 2"]
        if self.choices.chance(0.12):
            self.define(level, self.choices.pick(forms.TYPES))
        self.write(level, self.choices.pick(options))

    def effect(self, level, in_loop):
        # A simulation may not read a table that it writes, but to add to it.
        effects = forms.EFFECTS + (() if self.way == "simulate" else forms.UPDATES * 2)
        self.write(level, self.choices.pick(effects), depth=1)

    def define(self, level, type):
        name = self.name("t")
        self.write(level, f"{name} = <{type}>", depth=1)
        self.readable[name] = self.writable[name] = type

    def exit(self, level, in_loop):
        leave = f"return <{self.result}>" if self.result else "return"
        self.write(level, self.choices.pick(["break", "continue"] * 2 * in_loop + [leave]), depth=1)

    def early_exit(self, level, in_loop):
        if self.has_faults and self.choices.chance(0.3):
            # With `in_bool` it is no constant, so some path goes on.
            self.write(level, "if <bool> and in_bool:", depth=1)
            self.block(level + 1, in_loop, most=1)
            self.write(level + 1, "raise KeyError")
        self.write(level, "if <bool>:" if in_loop else "if <bool> and <bool>:", depth=1)
        self.exit(level + 1, in_loop)

    def match(self, level, in_loop, arms):
        self.write(level, "match int(<count>), bool(<bool>):", depth=1)
        for _ in range(arms):
            name = self.name("c")
            pattern = self.choices.pick(forms.PATTERNS).replace("<c>", name)
            self.write(level + 1, f"case {pattern}:", depth=1)
            self.block(level + 2, in_loop, most=1, **({name: "count"} if name in pattern else {}))

    def branch(self, level, in_loop):
        arms = self.choices.pick([1] * 6 + [2, 2, 3, 10 if self.left > 10 else 1])
        if arms > 1 and self.choices.chance(0.4):
            self.match(level, in_loop, arms)
            return
        for arm in range(arms):
            test = "<bool>" if arms < 9 else "<bool> and <bool>"
            self.write(level, f"{'elif' if arm else 'if'} {test}:", depth=1)
            self.block(level + 1, in_loop, most=1 if arms > 2 else 3)
        if self.choices.chance(0.4):
            self.write(level, "else:")
            self.block(level + 1, in_loop)

    def loop(self, level, in_loop):
        pick, i, x = self.choices.pick, self.name("i"), self.name("x")
        kind = pick(["range", "range", "range", "sequence", "while", "while", "wide"])
        if self.has_faults and self.choices.chance(0.3):
            self.write(level, f"for {i} in range(life):", depth=1)
            self.write(level + 1, "if in_bool:")  # so that some iteration gets to its end
            self.block(level + 2, True, **{i: "count"})
            self.readable[i] = "count"  # afterwards too, though it may be unbound
        elif kind == "range":
            turns = pick([*forms.RANGES, *["range(18)"] * (not in_loop)])
            self.write(level, f"for {i} in {turns}:", depth=1)
            self.block(level + 1, True, **{i: "count"})
        elif kind == "sequence":
            items = pick([*forms.SEQUENCES, *["LONG"] * (not in_loop)])
            self.write(level, f"for {i}, {x} in enumerate({items}):", depth=1)
            self.block(level + 1, True, **{i: "count", x: "float"})
        else:
            self.write(level, f"{i} = 0")
            if kind == "while":
                self.write(level, f"while {pick(forms.CONDITIONS).replace('<i>', i)}:", depth=1)
            else:
                total = "out_i64" if "out_i64" in self.writable else "notes[0]"
                turns = pick(forms.WIDE_RANGES).replace("<T>", f"<{pick([*forms.CASTS])}>")
                self.write(level, f"for {x} in {turns}:", depth=0)
                self.write(level + 1, f"{total} = {total} * 3 + {x}")
            self.write(level + 1, f"{i} += 1")
            self.write(level + 1, f"if {i} > {4 if in_loop else 9}: break")
            self.block(level + 1, True, **{i: "count"})
        if self.choices.chance(0.15):
            self.write(level, "else:")
            self.block(level + 1, in_loop, most=1)

    def body(self, most, probability):
        """Writes a function but for its first line. Gives the kernel's parameters that it uses."""
        start = len(self.lines)
        if "done" in self.writable:
            self.write(1, self.choices.pick(forms.FINISHES), depth=1)
        elif self.result:
            self.define(1, self.result)
        self.statements(1, False, most, probability)
        if self.result:
            self.write(1, f"return <{self.result}>", depth=1)
        return start, mentioned("\n".join(self.lines[start:]), forms.DECLARATIONS)

    def helper(self):
        name, types = self.name("helper"), [self.choices.pick(forms.TYPES) for _ in range(3)]
        self.readable = {self.name("p"): type for type in types}
        self.writable = {name: own for name, own in self.readable.items() if own != "vector"}
        self.result, parameters = self.choices.pick(forms.TYPES), [*self.readable]
        left, self.left = self.left, self.left // 2
        start, used = self.body(2, 0.5)
        self.left = left - 1
        self.lines.insert(start, f"def {name}({', '.join(parameters + used)}):")
        call = f"{name}({', '.join([f'<{type}>' for type in types] + used)})"
        self.helpers.append((call, self.result))

    def kernel(self):
        self.choices.repeat(self.helper, 0, 2, 0.25)
        self.readable = forms.INPUTS | forms.PARAMS | forms.OUTPUTS
        self.writable, self.result = dict(forms.OUTPUTS), None
        if self.way != "call":
            self.writable["done"] = "bool"
        elif self.helpers and self.helpers[-1][1] in forms.PLANES:
            self.result = self.helpers[-1][1]
        elif self.choices.chance(0.3):
            self.result = self.choices.pick([*forms.PLANES])
        start, used = self.body(max(self.left, 1), 0.85)
        # Every kernel has an output, whatever else it does.
        declared = (f"{n}: {forms.DECLARATIONS[n]}" for n in dict.fromkeys([*used, "out_float"]))
        self.lines.insert(start, f"def generated({', '.join(declared)}):")
        return "\n".join(self.lines)
