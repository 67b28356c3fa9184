"""How soon Ctrl-C stops endless work, and how much CPU an idle team takes.

`python -m benchmarks.responsiveness` fails if either is over what docs/running.md promises.
"""

import functools
import os
import signal
import sys
import threading
import time

import numpy as np

import eagle
import hawk
from hawk import Index, Mutable, Terminated

#: The most seconds from Ctrl-C to its exception, and the most of one core that an idle team takes.
_DELAY, _IDLE_SHARE = 1.0, 0.05
_ENDLESS = 2**70


@hawk.kernel
def count(goal: Index, k: Mutable[Index], done: Terminated):
    k += 1
    done = k == goal


@hawk.kernel
def spin(goal: Index, k: Mutable[Index]):
    while k != goal:
        k += 1


@hawk.kernel
def bump(k: Mutable[Index]):
    k += 1


def swing(t, y):
    return y[1], -9 * np.sin(y[0])


def runs(target):
    """Each way to run, as a function that goes on for ever if `endless`, and else soon ends."""
    counter, spinner, bumper = eagle.deploy([count, spin, bump], targets=(target,))

    def goals(endless, n=1000):
        return np.where(endless & (np.arange(n) == n - 1), -1, 5)

    def times(endless):
        return _ENDLESS if endless else 1

    def simulate(model, goals, max_steps=_ENDLESS):
        eagle.simulate(model, goals, max_steps=max_steps)

    def loop(endless, n, *others):
        body = [bumper.bind(np.zeros(n, np.int64)), *others]
        guard = eagle.SkipGuard.nonzero(np.ones(1, bool))
        eagle.Graph().add(eagle.repeat_while(body, guard, times(endless))).launch()

    def solve(endless):
        span, options = (0, np.inf if endless else 0.01), {"dt": 1e-3, "max_steps": _ENDLESS}
        eagle.ode.solve(swing, span, [1, 0], method="rk4", targets=(target,), **options)

    def graph(step, launches=1):
        eagle.Graph().add(step).launch(launches)

    cell = functools.partial(np.zeros, 1, np.int64)
    return {
        "one endless sample": lambda endless: simulate(counter, goals(endless, 1)),
        "one among many": lambda endless: simulate(counter, goals(endless)),
        "all endless": lambda endless: simulate(counter, goals(endless, 1).repeat(200_000)),
        "one endless step": lambda endless: simulate(spinner, goals(endless), 1),
        "a call": lambda endless: spinner.run(goals(endless)),
        "a launch": lambda endless: spinner.bind(goals(endless, 1), cell()).launch(),
        "a graph's kernel": lambda endless: graph(spinner.bind(goals(endless, 1), cell())),
        "a graph's launches": lambda endless: graph(bumper.bind(cell()), times(endless)),
        "a graph's loop": lambda endless: loop(endless, 3),
        "a large loop": lambda endless: loop(endless, 10**6),
        "a loop that calls Python": lambda endless: loop(endless, 3, lambda: None),
        "a solve": solve,
    }


def delay(run):
    """The seconds from Ctrl-C until an endless run raises."""
    sent = []

    def interrupt():
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    run(False)  # compiles
    try:
        threading.Timer(0.3, interrupt).start()
        run(True)
    except KeyboardInterrupt:
        return time.perf_counter() - sent[0]
    raise AssertionError("the endless run ended")


def idle_share():
    """The share of one core that this process takes in the second after a launch."""
    bump(np.zeros(10**6, np.int64))
    before = time.process_time()
    time.sleep(1)
    return time.process_time() - before


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    missed = []
    for target, threads in [("host", 1), ("host", 3), ("numpy", 1)]:
        hawk.set_num_threads(threads)
        for name, run in runs(target).items():
            row, seconds = f"{name}, on {target} with a team of {threads}", delay(run)
            print(f"{row:55}{1e3 * seconds:7.1f} ms", flush=True)
            if seconds > _DELAY:
                missed.append(row)
    hawk.set_num_threads(4)
    share = idle_share()
    print(f"An idle team of 4 takes {share:.2%} of a core")
    if share > _IDLE_SHARE:
        missed.append("the idle team")
    if missed:
        sys.exit(f"over the promise: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
