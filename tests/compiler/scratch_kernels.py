"""Makes programs with scratch out of kernels that use a series, and writes random such kernels."""

import random
from dataclasses import replace

import hawk
from hawk.ir import Axis, Const, Element, Scratch, Type
from hawk.ir.copier import rewrite
from hawk.passes.scopes import with_scopes


def with_scratch(source, *, checked=True, **sizes):
    """A kernel's program, with scratch of these sizes for some series. Unchecked, indices clamp."""
    program = hawk.kernel(source).program
    arrays = {name: Scratch(name, size) for name, size in sizes.items()}

    def move(builder, op, operands):
        if op.name == "check" and not checked:
            return []
        if not isinstance(op.attribute, Element | Axis) or op.attribute.slot not in arrays:
            return None
        array = arrays[op.attribute.slot]
        if op.name == "length":
            return [Const(Type.I64, array.size)]
        name = "scratch_load" if op.results else "scratch_store"
        return builder.copy(op._replace(name=name, attribute=array), operands)

    slots = tuple(slot for slot in program.slots if slot.name not in arrays)
    return with_scopes(replace(rewrite(program, move), slots=slots), arrays.values())


class Indexer:
    """Writes a random kernel whose indices lie near the ends of an array of `SIZE` items."""

    SIZE = 12

    def __init__(self, seed):
        self.rng, self.count = random.Random(seed), 0
        self.lines = [
            "def indexer(own: Index, shared: Param[Index], a: Mutable[Series[Index]]):",
            "    total = 0",
            "    for i in range(len(a)):",
            "        a[i] = (own + 7 * i) % 13",
        ]
        for _ in range(2):
            self.statement(1, [])
        self.lines += ["    for i in range(len(a)):", "        total = 3 * total + a[i]"]
        self.source = "\n".join([*self.lines, "    return total"])

    def integer(self, names, depth=0):
        rng = self.rng
        if depth == 2 or rng.random() < 0.45:
            others = ["own", "shared", "len(a)", "0", "1", "2", "5", "11"]
            return rng.choice(names if names and rng.random() < 0.75 else others)
        forms = ["({} + 1)", "({} - 1)", "({} + {})", "({} - {})", "min({}, {})", "max({}, {})"]
        forms += ["({} // 2)", "({} % 12)", "({} % 13)", "({} & 7)", "({} * 2)", "(11 - {})"]
        forms += ["({} * {})", "({} >> 1)", "min(max({}, 0), 11)"]
        return rng.choice(forms).format(*(self.integer(names, depth + 1) for _ in range(2)))

    def bound(self, names):
        """An integer that is small even if `own` or `shared` is huge."""
        text = self.integer(names, 1)
        return f"max(min({text}, 12), -1)" if "own" in text or "shared" in text else text

    def test(self, names):
        sign = self.rng.choice(["<", "<=", ">", ">="])
        return f"{self.integer(names, 1)} {sign} {self.integer(names, 1)}"

    def statement(self, depth, names):
        rng, pad = self.rng, "    " * depth
        self.count += 1
        name = f"k{self.count}"
        kind = rng.choice(["for", "while"] if depth == 1 else ["for", "while", "if", "use", "use"])
        if kind == "use" or depth == 4:
            target = rng.choice(["total", f"a[{self.integer(names)}]"])
            self.lines.append(f"{pad}{target} = (total + a[{self.integer(names)}] + 1) % 1001")
        elif kind == "if":
            self.lines.append(f"{pad}if {self.test(names)}:")
            self.statement(depth + 1, names)
        elif kind == "for":
            step = rng.choice([1, 1, 2, -1, -3])
            self.lines.append(
                f"{pad}for {name} in range({self.bound(names)}, {self.bound(names)}, {step}):"
            )
            self.statement(depth + 1, [*names, name])
        else:
            self.while_loop(depth, names, name)

    def while_loop(self, depth, names, name):
        rng, pad = self.rng, "    " * depth
        step, sign = rng.choice([("+", "<"), ("+", "<="), ("-", ">"), ("-", ">=")])
        ahead, more = rng.choice(["", "", " + 1", " - 1"]), rng.choice(["", f" and a[{name}] != 3"])
        self.lines.append(f"{pad}{name} = {self.bound(names)} + 0 * shared")
        self.lines.append(f"{pad}while {name}{ahead} {sign} {self.bound(names)}{more}:")
        self.statement(depth + 1, [*names, name])
        self.lines += rng.choice(
            [
                [],
                [f"{pad}    if (own + {name}) % 5 == 0:", f"{pad}        break"],
                [f"{pad}    if (own + {name}) % 3 == 0:", f"{pad}        {name} {step}= 1"],
            ]
        )
        self.lines.append(f"{pad}    {name} {step}= {rng.choice([1, 1, 2])}")
        self.lines.append(f"{pad}total += {rng.choice([name, f'a[{name} % 12]', f'a[{name}]'])}")
