"""Loops over series against guard pages, at indices that the lanes share and that they do not.

test_memory.py runs it as a script. The argument `avx2` leaves AVX-512 unused.
"""

import faulthandler
import itertools
import sys

import numpy as np
from host.fenced_runs import LAYOUTS, Fenced

import eagle
import hawk
from hawk import Bool, Index, Int32, Mutable, Param, Scalar, Series
from hawk_host.runtime import jit

ROWS, SIZES = 3, (1, 2, 7, 8, 9, 48, 63, 64, 65, 200)


def make(item, is_refilled):
    @hawk.kernel
    def shift(
        on: Bool, times: Index, most: Param[Index], source: Series[item], log: Mutable[Series[item]]
    ):
        total = 0.0
        for _ in range(times if is_refilled else most):
            for i in range(len(source) - 1):
                total += source[i] + log[i + 1]
                if on:
                    log[i + 1] = source[i]
        log[0] = source[2]
        log[times % 2] = source[1]
        return total

    return shift


@hawk.kernel
def compare(first: Scalar, source: Series[Scalar]):
    # It writes no series, so its padding runs unmasked, and must have the last sample's items.
    assert source[0] == first
    return source[2]


def shifted(on, times, source, log):
    """What the kernel gives. It changes `log` alike."""
    total, samples = np.zeros(len(on)), np.arange(len(on))
    for turn, i in itertools.product(range(times.max()), range(ROWS - 1)):
        total += (turn < times) * (1.0 * source[i] + log[i + 1])
        log[i + 1] = np.where(on & (turn < times), source[i], log[i + 1])
    log[0] = source[2]
    log[times % 2, samples] = source[1]
    return total


def trial(plan, dtype, times, layout, at_end, rng):
    def values():
        numbers = rng.integers(1, 9, (ROWS, len(times)))
        return numbers > 4 if dtype is bool else numbers.astype(dtype)

    source = Fenced(values(), layout, at_end, False).array
    log = Fenced(values(), "plain" if layout == "broadcast" else layout, at_end, True)
    on, wanted = rng.random(len(times)) < rng.choice([0.5, 1]), log.array.copy()
    total = shifted(on, times, source, wanted)
    assert np.array_equal(plan.run(on, times, times.max(), source, log.array), total)
    assert np.array_equal(log.array, wanted)
    log.wipe_and_check()


def main():
    faulthandler.enable()
    hawk.set_num_threads(3)
    if "avx2" in sys.argv and jit.processor().unit == "AVX-512":
        older = jit.processor()._replace(name="haswell", features="+avx2,+fma")
        jit.processor = lambda: older
    rng, trials = np.random.default_rng(0), 0
    items = {np.float64: Scalar, np.float32: Scalar, np.int32: Int32, bool: Bool}
    for (dtype, item), is_refilled in itertools.product(items.items(), (False, True)):
        plan = eagle.deploy(make(item, is_refilled), targets=("host",))
        for layout, at_end, n in itertools.product(LAYOUTS, (True, False), SIZES):
            # Refilled lanes stay in order only while their samples end together.
            for least in (0, 3) if is_refilled else (3,):
                trial(plan, dtype, rng.integers(least, 4, n), layout, at_end, rng)
                trials += 1
    for layout, at_end, n in itertools.product(LAYOUTS, (True, False), SIZES):
        source = Fenced(rng.normal(size=(ROWS, n)), layout, at_end, False).array
        assert np.array_equal(compare(source[0], source), source[2])
    print(trials, "trials")


if __name__ == "__main__":
    main()
