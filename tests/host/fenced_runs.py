"""Runs kernels on planes that lie against guard pages. A stray access kills this process.

test_memory.py runs it as a script, once for each shape of the host's vectors.
"""

import faulthandler
import itertools

import numpy as np
from differential.arenas import CANARY, forbid_writing, guarded_pages

import eagle
import hawk
from hawk import Bool, Index, Int32, Mutable, Scalar, Terminated, UInt32, Vector

WIDTHS = (2, 4, 8, 16, 32, 64, 1024)
SIZES = sorted({0, *(width + step for width in WIDTHS for step in (-1, 0, 1))})
LAYOUTS = ("plain", "misaligned", "strided", "reversed", "fortran", "broadcast")


class Fenced:
    """A copy of `values` among canaries, with one end against a page that may not be touched."""

    def __init__(self, values, layout, at_end, is_written):
        size = values.itemsize
        step = {"strided": 3 * size, "misaligned": size, "broadcast": 0}.get(layout, size)
        strides = (step * values.shape[-1] or size, step)[-values.ndim :]
        if layout == "fortran" and values.ndim == 2:
            strides = size, size * len(values)
        reach = sum((count - 1) * s for count, s in zip(values.shape, strides, strict=True)) + size
        extent = reach + (layout == "misaligned") if values.size else 0
        self.bytes = guarded_pages(extent)
        offset = len(self.bytes) - extent if at_end else int(layout == "misaligned")
        self.array = np.ndarray(values.shape, values.dtype, self.bytes, offset, strides)
        if layout == "reversed":
            self.array = np.flip(self.array)
        self.array[...] = values
        self.array.flags.writeable = is_written
        if not is_written:
            forbid_writing(self.bytes)

    def wipe_and_check(self):
        self.array.view(f"u{self.array.itemsize}")[...] = int.from_bytes(
            bytes([CANARY] * self.array.itemsize)
        )
        assert (self.bytes == CANARY).all(), "a byte between or beside the elements was written"


def make(loops):
    @hawk.kernel
    def step(
        x: Scalar,
        v: Vector[3],
        i: Index,
        j: Int32,
        u: UInt32,
        b: Bool,
        X: Mutable[Scalar],
        V: Mutable[Vector[3]],
        K: Mutable[Index],
        J: Mutable[Int32],
        U: Mutable[UInt32],
        B: Mutable[Bool],
        done: Terminated,
    ):
        if loops:
            for _ in range(i):
                X += x
        else:
            X += i * x
        V += v
        K += 1
        J += j
        U += u
        B = b != B
        done = i <= K

    return step


def inputs(n, precision, rng):
    small = rng.integers(0, 6, (8, n))
    kinds = {"x": precision, "i": "i8", "j": "i4", "u": "u4"}
    planes = {
        name: row.astype(kind) for (name, kind), row in zip(kinds.items(), small, strict=False)
    }
    return {**planes, "b": small[4] > 2, "v": small[5:].astype(precision)}


def expected(given, steps):
    return {
        "X": given["X"] + steps * given["i"] * given["x"],
        "V": given["V"] + steps * given["v"],
        "K": given["K"] + steps,
        "J": given["J"] + steps * given["j"],
        "U": given["U"] + steps * given["u"],
        "B": given["B"] ^ (given["b"] & (steps % 2 == 1)),
    }


def trial(way, plan, precision, n, layout, at_end, rng):
    read = inputs(n, precision, rng)
    state = dict(zip("XKJUBV", inputs(n, precision, rng).values(), strict=True))
    if way == "call":
        state["done"] = rng.random(n) < 0.2
    fenced = {name: Fenced(values, layout, at_end, False) for name, values in read.items()}
    is_written = way != "simulate"
    for name, values in state.items():
        unshared = "plain" if layout == "broadcast" and is_written else layout
        fenced[name] = Fenced(values, unshared, at_end, is_written)
    planes = {name: plane.array for name, plane in fenced.items()}
    given = {name: plane.copy() for name, plane in planes.items()}

    if way == "call":
        plan.run(**planes)
        found, wanted = planes, expected(given, (~given["done"]).astype(int))
        wanted["done"] = given["done"] | (given["i"] <= wanted["K"])
    else:
        result = eagle.simulate(plan, max_steps=4, inplace=is_written, **planes)
        steps = np.clip(given["i"] - given["K"], 1, 4)
        found = {**(planes if is_written else result.state), "steps": result.sample_steps}
        wanted = {**expected(given, steps), "steps": steps}
    for name, values in wanted.items():
        assert np.array_equal(found[name], values), (name, way, precision, n, layout, at_end)
    for name in state if is_written else ():
        fenced[name].wipe_and_check()


def main():
    faulthandler.enable()
    hawk.set_num_threads(3)
    rng, trials = np.random.default_rng(0), 0
    straight, looping = eagle.deploy([make(loops=False), make(loops=True)], targets=("host",))
    runs = [("call", straight), ("call", looping), ("simulate", straight), ("inplace", looping)]
    for (way, plan), precision, layout in itertools.product(runs, ("f8", "f4"), LAYOUTS):
        # The largest size is shared among threads.
        sizes = [*SIZES, 40_003] if layout in ("plain", "strided") else SIZES
        # Against the far page for every size, since that is where a whole vector would overrun.
        for n, at_end in [*((n, True) for n in sizes), *((n, False) for n in SIZES[:13:3])]:
            trial(way, plan, precision, n, layout, at_end, rng)
            trials += 1
    print(trials, "trials")


if __name__ == "__main__":
    main()
