"""A random kernel with arrays, views and helpers that fill them means what it does in NumPy."""

import re
import textwrap

from hypothesis import strategies as st

from differential import array_forms as forms
from differential import kernels
from differential.choices import Choices
from differential.forms import DECLARATIONS
from differential.routes import WIDTHS, Host, Rig
from differential.writer import mentioned
from hawk.errors import CompileError

_HOLE = re.compile(r"<(\w+|#|=)>")
#: Rows and grids on each side of the 16 items that a `for` unrolls, and of the 64 of other work.
_SIZES = 4, 4, 5, 17, 22, 65, 65, 70


class Trial(kernels.Trial):
    def check(self):
        try:
            labels = super().check()
        except CompileError as error:
            # The one valid NumPy program here that is refused by design.
            pair = re.search(r"'(\w+)' is the same array as '(\w+)'", str(error))
            if not pair or not re.search(rf"\b{pair[2]} [-+*%]= ", self.text):
                raise
            return {"reading a second name after +=, which is not compiled"}
        size = int(re.match(r"N = (\d+)", self.text)[1])
        labels.add("rows of more than 64" if size > 64 else "rows of up to 64")
        labels |= {"with sizes from a param"} if "    N = " in self.text else set()
        return labels | ({"with a helper"} if "helper" in self.text else set())


class Writer:
    """`size` is about the most statements, and `length` is that of a row.

    If that `is_open`, the kernel computes it from a param, so that only a run can tell it.
    """

    def __init__(self, choices, size, length, is_open):
        self.is_open = is_open
        self.choices, self.left, self.length = choices, size, length
        self.lines, self.helpers, self.serial = [], [], 0
        self.counts, self.result = [], None

    def named(self, type):
        names = [name for name, own in forms.NAMES.items() if own == type]
        return self.choices.pick(names + self.counts * (type == "count"))

    def expression(self, type, depth):
        pick, chance = self.choices.pick, self.choices.chance
        if type in forms.NEW and chance(0.08):
            return pick(forms.NEW[type])
        if depth == 0 or not chance(0.65):
            return pick(forms.LEAVES[type]) if type in forms.LEAVES else self.named(type)
        helpers = [form for form, result in self.helpers if result == type]
        options = helpers if helpers and chance(0.3) else forms.EXPRESSIONS[type]
        return self.fill(pick(options), depth - 1)

    def fill(self, form, depth):
        bounds = []

        def filling(hole):
            if hole[1] == "#":
                bounds.append(self.choices.pick(forms.BOUNDS))
            if hole[1] in "#=":
                return bounds[-1]
            if hole[1].isupper():
                return self.named(hole[1].lower())
            return self.choices.expression(lambda: self.expression(hole[1], depth))

        return _HOLE.sub(filling, form)

    def write(self, level, form, depth=2):
        self.lines.append(textwrap.indent(self.fill(form, depth), "    " * level))

    def block(self, level, in_loop, most=3, probability=0.6):
        start = len(self.lines)

        def statement():
            if self.left > 0 or len(self.lines) == start:
                self.statement(level, in_loop)

        self.choices.repeat(statement, 1, most, probability)

    def statement(self, level, in_loop):
        self.left -= 1
        kinds = [self.simple] * (3 + level) + [self.call] * bool(self.helpers)
        if self.left > 0 and level < 4:
            kinds += [self.branch, self.loop, self.loop]
            kinds += [self.early_exit] * (in_loop or bool(self.result))
        self.choices.pick(kinds)(level, in_loop)

    def simple(self, level, in_loop):
        self.write(level, self.choices.pick(forms.STATEMENTS), depth=self.choices.pick([1, 1, 2]))

    def call(self, level, in_loop):
        form, result = self.choices.pick(self.helpers)
        target = self.choices.pick(["", f"<{result.upper()}> = "])
        self.write(level, target + form, depth=1)

    def early_exit(self, level, in_loop):
        leave = f"return <{self.result}>" if self.result else "return"
        self.write(level, "if <test>:", depth=1)
        if self.choices.chance(0.4):
            self.simple(level + 1, in_loop)
        self.write(level + 1, self.choices.pick(["break", "continue"] * 2 * in_loop + [leave]), 1)

    def branch(self, level, in_loop):
        self.write(level, "if <test>:", depth=1)
        self.block(level + 1, in_loop)
        if self.choices.chance(0.4):
            self.write(level, "else:")
            self.block(level + 1, in_loop)

    def loop(self, level, in_loop):
        self.serial += 1
        i = f"i{self.serial}"
        if self.choices.chance(0.2):
            self.write(level, f"{i} = 0")
            self.write(level, f"while {i} < 4 and <test>:", depth=1)
            self.write(level + 1, f"{i} += 1")
        else:
            may_be_long = not in_loop and self.length < 20  # the interpreter is slow
            header = self.choices.pick(forms.LOOPS + [forms.LONG_LOOP] * may_be_long)
            self.write(level, header.replace("<i>", i), depth=1)
        self.counts.append(i)
        self.block(level + 1, True)
        self.counts.pop()
        if self.choices.chance(0.12):
            self.write(level, "else:")
            self.block(level + 1, in_loop, most=1)

    def function(self, given, most, probability):
        """Writes a body, after making the arrays that it uses and is not `given`."""
        start = len(self.lines)
        self.block(1, False, most, probability)
        if self.result:
            self.write(1, f"return <{self.result}>", depth=1)
        used = mentioned("\n".join(self.lines[start:]), forms.NAMES)
        made = [name for name in used if name not in given]
        self.lines[start:start] = [
            f"    {name} = {self.choices.pick(forms.NEW[forms.NAMES[name]])}" for name in made
        ]
        if self.is_open:
            self.lines.insert(start, f"    N = max({self.length}, min(turns, 0))")
        return start, used

    def helper(self):
        name = f"helper{len(self.helpers)}"
        given = [*self.choices.pick(["a", "ab", "am", "ap", "bq"]), "s", "k"]
        self.result = self.choices.pick(["row", "row", "number", "part", "grid"])
        left, self.left = self.left, self.left // 2
        start, _ = self.function(given, 3, 0.6)
        self.left = left - 1
        self.lines.insert(start, f"def {name}({', '.join(given)}, life, turns):")
        holes = ", ".join(f"<{forms.NAMES[parameter]}>" for parameter in given)
        self.helpers.append((f"{name}({holes}, life, turns)", self.result))

    def kernel(self, is_simulated):
        self.lines.append(f"N = {self.length}")
        self.choices.repeat(self.helper, 0, 2, 0.3)
        self.result = None
        start, used = self.function(["s", "k"], max(self.left, 1), 0.9)
        self.lines[start:start] = ["    s, k = float(age), int(life) % 5"]
        self.lines.append("    out_float = 0.0")
        for name in used:
            digest = forms.DIGESTS[forms.NAMES[name]].replace("<>", name)
            self.lines.append(f"    out_float = (out_float * 3 + ({digest})) % 1000003")
        if is_simulated:
            self.lines.append("    age, done = int(out_float) % 7 - 3, step_index() >= life")
        parameters = ["life", "turns", "age", "out_float"] + ["done"] * is_simulated
        declared = ", ".join(f"{name}: {DECLARATIONS[name]}" for name in parameters)
        self.lines.insert(start, f"def generated({declared}):")
        return "\n".join(self.lines)


@st.composite
def trials(draw):
    choices = Choices(draw)
    max_steps = choices.pick([0, 0, 0, 3])
    seed, samples = choices.below(100), choices.pick([67, 33, 130])
    # Most of what can go wrong does so in the front end, for which the interpreter is enough.
    routes = [Host.chosen(choices, WIDTHS[:-1])] * choices.chance(0.35)
    routes += [Rig()] * choices.chance(0.04)
    contracted = choices.pick([None] * 6 + ["float32", "float64"])
    writer = Writer(
        choices, choices.pick([2, 3, 4, 4, 6, 6, 9]), choices.pick(_SIZES), choices.chance(0.3)
    )
    text = writer.kernel(bool(max_steps))
    return Trial(text, seed, samples, max_steps, tuple(routes), contracted)
