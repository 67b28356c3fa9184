"""Feeds changed copies of real files to our readers, and uses whatever they accept.

    python tests/faults/fuzzed_readers.py ir|manifest|result FIRST COUNT

A case depends on its number alone. Each must give a result or a `HawkError`. This runs as a
process of its own, and prints each number first, since a case might end it.
"""

import contextlib
import copy
import functools
import io
import json
import random
import re
import signal
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

import eagle
import hawk
from hawk import Index, Int32, Mutable, Param, Scalar, Series, Table, Terminated, Vector
from hawk.artifact import manifest
from hawk.definition import Signature
from hawk.diff import jvp, vjp
from hawk.ir import Role, Type, to_text
from hawk.ir.operations import OPERATIONS
from hawk.math import atomic_max, norm, rng, stop_gradient

N = 5
#: Seconds of CPU time after which a case counts as hung, and the system ends the process.
PATIENCE = 30


@hawk.ext.primitive("cube", vjp=lambda x, bar: 3 * x * x * bar, jvp=lambda x, d: 3 * x * x * d)
def cube(x):
    return x * x * x


@hawk.ext.primitive("half", vjp=lambda x, bar: bar / 2 if x > 0 else bar)
def half(x):
    return x / 2


@hawk.kernel
def steps(x: Mutable[Scalar], v: Mutable[Vector[2]], done: Terminated, rate: Param = 0.5):
    v *= rate if x > 1 else norm(v)
    x += stop_gradient(v[0])
    done = x > 9


@hawk.kernel
def looped(start: Scalar, m: Int32):
    x = start
    for i in range(m):
        x = x * x if i & 1 else x + (0.5, 1.5, 2.5)[i]
    return x, {"count": m << 1}


@hawk.kernel
def tables(
    i: Index, t: Table[Scalar, 2], total: Mutable[Table[Scalar]], top: Mutable[Table[Index]]
):
    total[i] += t[i, 0] * len(t)
    atomic_max(top, 0, i)


@hawk.kernel
def series(x: Scalar, s: Mutable[Series[Scalar]]):
    for k in range(1, len(s)):
        s[k] = s[k - 1] * x


@hawk.kernel
def ruled(x: Scalar, y: Mutable[Scalar]):
    y = cube(x) * y if x > 0 else half(y)


@hawk.kernel
def drawn(x: Mutable[Scalar], done: Terminated, seed: Param[Index] = 1, w: Vector[2] = (1, 2.5)):
    x *= rng(seed).random() * w[0]
    assert x < 9, "too far"
    done = x < 0.1


KERNELS = steps, looped, tables, series, ruled, ruled, drawn, vjp(looped), vjp(series), vjp(ruled)
TEXTS = [to_text(kernel.program, locations=False) for kernel in KERNELS]
TYPES = [type.text for type in Type]
NUMBERS = "0", "1", "-1", "2", "3", "64", "65536", "65537", "4294967296", str(2**63 - 1), "9" * 5000
NAMES = (
    *(".workspace 0 1 s", ".workspace ", ".order", ".first", ".steps", ".max_steps", "saved.x"),
    *("x.final", "resume.finished", "return", "return.0", "return.0.a", "return.", "return.7"),
    *("", " ", "samples", "max_steps", "bar_x", "a\nb", "\0", "\ud800", "{", '"', "θ", "x", "y"),
)
#: Lines to insert. F, I and B stand for an earlier float, i64 and bool, and R for a new value.
LINES = (
    *("report(I)", "R: i64 = most(I)", "contribute(F, F)", "contribute(I, F)", "contribute(F, B)"),
    *("R: float = derivative(F)", 'R: float = missing() <"why">', 'R: i64 = missing() <"why">'),
    *('R: bool = mode() <"vjp">', 'R: bool = mode() <"other">', "R: float = detach(F, I)"),
    *("R: float = root(F)", "R: f32 = convert(F)", "R: f64 = convert(F)", "R: float = convert(B)"),
    *("R: float = scratch_load(I) <a[65536]>", "scratch_store(I, F) <a[65536]>"),
    *("scratch_store(I, F) <b[65536] per s>", "R: float = scratch_load(I) <b[65536] per s>"),
    *("R: float = scratch_load(I) <c[2] per t>", "R: bool = gather(I) <0, 2, -1>"),
    *(
        'print(F) <"{}">',
        'print(I) <"{:c}">',
        'print(F) <"{:99999999999}">',
        'print(I) <"{0:{0}}">',
    ),
    *('check(B) <"index", "{}">', 'R: u64 = draw(u64(1)) <"7">', "R: i64 = step()"),
    "R: f32 = convert(F)\nRa: f32 = exp(R)\nRb: float = convert(Ra)",
    "R: i64 = sample()\nRa: float = convert(R)",
    "R: float = select(B, F, float(undefined))",
)
VALUES = (
    *(None, True, 0, -1, 1, 2, 2**63, 10**400, 0.5, float("nan"), "", "x", "nan", "float64", "\0"),
    *([], [[]], [1, [2]], [-1], [0, 2**62], [2**40], ["x", "x"], ["x"], ["v"], {}, {"x": 1}),
    *({"like": "x"}, {"like": "nothing"}, {"like": "t"}, {"like": "bar_s"}, {"like": "s"}),
    *({"needed": True}, {"needed": 1}, {"like": ""}),
    {"dtype": "int8", "shape": [-1], "values": [1, 300]},
    {"dtype": "float32", "shape": [0, 2**40], "values": []},
    functools.reduce(lambda inner, _: [inner], range(400), 1),
)


def swap(random, text, pattern, choices):
    """One match of the pattern becomes one of the choices."""
    if not (matches := list(re.finditer(pattern, text))) or not choices:
        return text
    match = random.choice(matches)
    return text[: match.start()] + random.choice(choices) + text[match.end() :]


def earlier(random, lines, type):
    found = re.findall(rf"(%\w+): {type}\b", "\n".join(lines))
    return random.choice([*found[-4:], f"{type}({'True' if type == 'bool' else 2})"])


def mutated(random, text):
    """Most changes keep the text well formed, or it would seldom get past the parser."""
    lines = text.splitlines() or [""]
    body = [i for i, line in enumerate(lines) if "(" in line or "store" in line] or [0]
    at, other = random.choice(body), random.choice(body)
    before, after = lines[:at], lines[at:]
    match random.randrange(16):
        case 0 | 1 | 2:
            kinds, name = {"F": "float", "I": "i64", "B": "bool"}, f"%n{random.getrandbits(24)}"
            line = random.choice(LINES).replace("R", name)
            line = re.sub(r"\b[FIB]\b", lambda m: earlier(random, before, kinds[m[0]]), line)
            rest = "\n".join(after)
            for made, type in re.findall(r"(%\w+): (\w+)", line)[-1:]:
                olds = re.findall(rf"(%\w+): {type}\b", "\n".join(before)) or ["%none"]
                rest = swap(random, rest, rf"({'|'.join(olds)})\b", [made])
            return "\n".join([*before, line, rest])
        case 3 | 4:
            type = random.choice(["float", "float", "i64", "bool"])
            olds = re.findall(rf"(%\w+): {type}\b", "\n".join(before)) or ["%none"]
            new = earlier(random, before, type)
            return "\n".join(
                [*before, swap(random, "\n".join(after), rf"({'|'.join(olds)})\b", [new])]
            )
        case 5:
            name = random.choice(re.findall(r"\b(\w+)\(", text) or ["add"])
            rule = OPERATIONS[name].rule[:2] if name in OPERATIONS else None
            alike = [other for other in OPERATIONS if OPERATIONS[other].rule[:2] == rule]
            return swap(random, text, rf"\b{name}(?=\()", alike)
        case 6:
            return re.sub(
                rf"\b{random.choice([*TYPES, *['float'] * 6])}\b",
                random.choice(TYPES[-3:] * 2 + TYPES),
                text,
            )
        case 7:
            return swap(random, text, r"(?<=[\[( ])-?\d+(?=[\])])", NUMBERS)
        case 8:
            name = random.choice(re.findall(r'^ +\w+ (\w+|"[^"]*"):', text, re.M) or ["x"])
            new = json.dumps(random.choice(NAMES))
            return re.sub(rf"(?<=[ <]){re.escape(name)}(?=[:\[>])", lambda _: new, text)
        case 9:
            roles = [role.value for role in Role]
            return swap(random, text, rf"(?<=  )({'|'.join(roles)})(?= )", roles)
        case 10:
            role, shape = (
                random.choice([*Role]).value,
                random.choice(["", "", "[*]", "[1, 2]", f"[{'1, ' * 70}1]"]),
            )
            slot = f"  {role} {json.dumps(random.choice(NAMES))}: {random.choice(TYPES)}{shape}"
            return "\n".join([lines[0], slot, *lines[1:]])
        case 11:
            depth, condition = random.choice([1, 1, 30, 150, 320]), earlier(random, before, "bool")
            inner = (
                re.sub(r"^[^=]*=", "", lines[at])
                if "%" not in lines[at][:8]
                else 'check(bool(False)) <"value", "">'
            )
            return "\n".join(
                [*before, *[f"if {condition} {{"] * depth, inner, *["} else { }"] * depth, *after]
            )
        case 12:
            lines.insert(other, lines.pop(at))
        case 13:
            del lines[at]
        case 14:
            return swap(
                random,
                text,
                r'"[^"]*"|(?<=program )\w+',
                [*map(json.dumps, (*NAMES, "jvp", "vjp"))],
            )
        case _:
            return swap(random, text, r"(?s).", [*'{}()<>[],:%#@"\\*=\0', "", "\n", "1e999"])
    return "\n".join(lines)


def changed(random, value):
    """A JSON value, with one part of it replaced, added or dropped."""
    if not isinstance(value, dict | list) or not value or random.random() < 0.15:
        return random.choice(VALUES)
    value = copy.copy(value)
    key = random.choice([*value] if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.1:
        del value[key]
    else:
        value[key] = changed(random, value[key])
    return value


def arguments(kernel, defaults=()):
    given = {}
    for slot in Signature.of(kernel).slots:
        shape = (*[3] * slot.axes, *slot.shape, *[N] * (not slot.role.is_shared))
        if not slot.role.is_mask and slot.name not in defaults:
            given[slot.name] = (
                (np.arange(np.prod(shape)) % 3).astype(slot.type.dtype).reshape(shape)
            )
    return given


def stop_a_run(_, frame):
    """A changed loop may well be endless, and then Ctrl-C must end it. Nothing else may be slow."""
    if any(outer.f_code.co_name == "drive" for outer, _ in traceback.walk_stack(frame)):
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt


def attempt(tally, what, function, /, *args, **named):
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            result = function(*args, **named)
        tally[what] += 1
        return result
    except (hawk.HawkError, KeyboardInterrupt):
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def use(random, tally, kernel, defaults=()):
    def run(kernel, target):
        return eagle.deploy(kernel, targets=(target,)).run(**arguments(kernel, defaults))

    def simulate(**options):
        plan = eagle.deploy(kernel, targets=(random.choice(["numpy", "host"]),))
        result = eagle.simulate(plan, max_steps=3, **arguments(kernel, defaults), **options)
        if result.record:
            seeds = {k: np.ones_like(v) for k, v in result.state.items() if v.dtype.kind == "f"}
            eagle.diff.reverse(result.record, seeds)

    for target in ("numpy", "host"):
        attempt(tally, target, run, kernel, target)
    if kernel.program.mask and "max_steps" not in Signature.of(kernel).names:
        attempt(
            tally, "simulated", simulate, **random.choice([{"save_every": 2}, {"record": True}])
        )
    for derive in (jvp, vjp):
        if (derivative := attempt(tally, "derived", derive, kernel)) and random.random() < 0.3:
            attempt(tally, "derivatives run", run, derivative, random.choice(["numpy", "host"]))


def load(folder, text, change=lambda fields: fields, outer=lambda whole: whole, **fields):
    """The checksums are made right, or every change would stop at them."""
    ir = f"kernel-{'0' * 32}.hawk-ir"
    (folder / ir).write_text(text, encoding="utf-8")
    record = manifest.Record(hawk.__version__, None, [], {}, ir, manifest.ir_checksum(text), {})
    fields = change(record._replace(**fields)._asdict())
    if isinstance(fields, dict):
        fields = {**fields, "sha256": manifest._checksum("k", fields)}
    whole = outer(json.loads(manifest.to_bytes({"k": fields})))
    (folder / manifest.MANIFEST).write_text(json.dumps(whole))
    return hawk.load(folder, "k")


def ir(random, tally, folder):
    text = random.choice(TEXTS)
    for _ in range(random.choice([1, 1, 2, 3])):
        text = mutated(random, text)
    if kernel := attempt(tally, "loaded", load, folder, text):
        use(random, tally, kernel)


def manifests(random, tally, folder):
    kernel = random.choice([steps, drawn, tables, KERNELS[-2]])
    names, change = Signature.of(kernel).names, functools.partial(changed, random)
    defaults = {random.choice(names): random.choice(VALUES) for _ in range(random.randrange(3))}
    how = random.choice([{}, {}, {"change": change}, {"change": change}, {"outer": change}])
    text = to_text(kernel.program)
    if kernel := attempt(
        tally, "loaded", load, folder, text, positional=names, defaults=defaults, **how
    ):
        given = arguments(kernel, Signature.of(kernel).defaults)
        attempt(tally, "host", kernel, **given)
        if kernel.program.mask:
            attempt(tally, "simulated", eagle.simulate, kernel, max_steps=2, **given)
        if random.random() < 0.1:
            attempt(tally, "built", hawk.artifact.build, kernel, folder, targets=("numpy",))


@functools.cache
def saved(folder):
    eagle.simulate(steps, **arguments(steps), max_steps=4, save_every=2).save(folder / "whole.npz")
    with np.load(folder / "whole.npz") as file:
        return dict(file)


def results(random, tally, folder):
    arrays, path = dict(saved(folder)), folder / "changed.npz"
    name, kind = random.choice([*arrays]), random.randrange(6)
    array = arrays[name]
    if kind < 2:
        arrays["header"] = np.array(json.dumps(changed(random, json.loads(str(arrays["header"])))))
    elif kind < 4 and array.ndim:
        types = "?", "i1", "i4", "u4", ">i8", "u8", "f2", "f4", ">f8", "c16", "U3", "M8[s]"
        with np.errstate(all="ignore"):
            others = [array.astype(random.choice(types)), np.full(array.shape, 2**63 - 1)]
        arrays[name] = random.choice(
            [*others, array[:0], array[0], array[None], array.T, array[..., :1]]
        )
    with zipfile.ZipFile(
        path, "w", random.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
    ) as file:
        for key, array in arrays.items():
            np.save(stream := io.BytesIO(), array)
            text = stream.getvalue().decode("latin-1")
            if kind == 4 and key == name:  # the member's own header, under a right checksum
                parts = [*NUMBERS[:-1], "'|O'", "'|V0'", "True", "(", "[('a', '<f8')]", "\2"]
                text = swap(random, text[:128], r"\d+|'[^']*'|False|\x01", parts) + text[128:]
            file.writestr(f"{key}.npy", text.encode("latin-1"))
    if kind == 5:
        content = bytearray(path.read_bytes())
        for _ in range(random.randrange(1, 4)):
            content[-random.randrange(1, 500)] = random.choice([0, 1, 12, 14, 127, 255])
        path.write_bytes(content)
    if result := attempt(tally, "loaded", eagle.SimResult.load, path):
        attempt(tally, "shown", lambda: (repr(result), result.status, result.steps, result.n))
        attempt(tally, "saved", result.save, path)
        attempt(tally, "resumed", eagle.simulate, steps, resume=result, max_steps=2, save_every=2)


def main(reader, first, count):
    warnings.simplefilter("error")
    signal.signal(signal.SIGALRM, stop_a_run)
    case, tally = {"ir": ir, "manifest": manifests, "result": results}[reader], Counter()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(int(first), int(first) + int(count)):
            print(number, flush=True)
            signal.setitimer(signal.ITIMER_PROF, PATIENCE)
            try:
                case(random.Random(number), tally, Path(folder))
            except Exception:
                tally["failed"] += 1
                print(f"case {number}: {traceback.format_exc(-3)}", file=sys.stderr)
    print(json.dumps(tally))


if __name__ == "__main__":
    main(*sys.argv[1:])
