"""The long run: batches of random trials, each in a process of its own, and what they counted.

A journal keeps every trial's end, so a run can be resumed, or shared among several commands.
"""

import argparse
import collections
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from differential.journal import Journal

# A batch takes about a minute.
_PATIENCE = 900


def run_batch(subject, journal, seed, size, *more):
    command = [sys.executable, "-m", "differential.batch", subject, journal.folder, seed, size]
    with tempfile.TemporaryDirectory() as cache:
        try:
            return subprocess.run(
                [*map(str, command), *more],
                env={**os.environ, "HAWK_CACHE_DIR": cache},
                cwd=Path(__file__).parent.parent,
                timeout=_PATIENCE,
            ).returncode
        except subprocess.TimeoutExpired:
            return "a hang"


def report(subject, journal):
    entries = journal.entries()
    failed = [entry for entry in entries.values() if entry["error"]]
    for entry in failed:
        print(f"\n{entry['trial']}\n{entry['error']}")
        if "fatal" not in entry["labels"]:
            print(f"Shrink it with --shrink {entry['seed']}, and the same --batch")
    counts = collections.Counter(label for entry in entries.values() for label in entry["labels"])
    print(f"\n{len(entries):7,} distinct {subject}")
    for label, count in sorted(counts.items()):
        print(f"{count:7,}   {label}")
    refused = sum("refused" in entry["labels"] for entry in failed)
    print(f"{refused:7,} refused\n{len(failed) - refused:7,} wrong, crashed or hung")
    return bool(failed)


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("subject", choices=["kernels", "arrays", "graphs", "views"])
    parser.add_argument("count", type=int, help="go on until the journal has so many distinct ones")
    parser.add_argument("--journal", type=Path, default=Path(".differential"), metavar="FOLDER")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--batch", type=int, default=500, help="the trials for each seed")
    parser.add_argument("--shrink", type=int, metavar="SEED", help="shrink that batch's failure")
    parser.add_argument(
        "--everywhere", action="store_true", help="run each kernel on both the host and the rig"
    )
    options = parser.parse_args()
    if options.everywhere and options.subject not in ("kernels", "arrays"):
        parser.error("--everywhere is for kernels and arrays")
    flags = ["everywhere"] * options.everywhere
    subject, journal = options.subject, Journal(options.journal.absolute() / options.subject)
    if options.shrink is not None:
        return run_batch(subject, journal, options.shrink, options.batch, "shrink", *flags)

    seeds = itertools.count(options.first_seed)
    while (count := len(journal.entries())) < options.count:
        if journal.claim(seed := next(seeds)):
            print(f"{count:,} so far; seed {seed}", flush=True)
            if status := run_batch(subject, journal, seed, options.batch, *flags):
                journal.note_crash(seed, status)
    return report(subject, journal)


if __name__ == "__main__":
    sys.exit(main())
