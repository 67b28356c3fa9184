"""One cold start: `python -m benchmarks.cold TOOL ANSWER.npz` prints its milliseconds.

The clock runs from the tool's import to its first result of spread, with NumPy already imported.
"""

import importlib
import sys
import time

import numpy as np

from benchmarks.workloads import inputs

SAMPLES = 1000

if __name__ == "__main__":
    tool, answer = sys.argv[1:]
    arguments = inputs("spread", SAMPLES)
    start = time.perf_counter()
    state, steps = importlib.import_module(f"benchmarks.with_{tool}").spread(**arguments)()
    print(1e3 * (time.perf_counter() - start))
    np.savez(answer, state=[np.asarray(row) for row in state], steps=np.asarray(steps))
