"""One row of the solver, on one thread: `python -m benchmarks.equations ROW` prints its JSON."""

import argparse
import json

from benchmarks import one_thread
from benchmarks.equations import peers, rows


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.equations", description=__doc__)
    parser.add_argument("row", choices=(*rows.ROWS, rows.BANDED))
    parser.add_argument("--methods", nargs="+", help="by default, all ours for the row's kind")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each tool gets")
    parser.add_argument(
        "--states", nargs="+", type=int, default=rows.BANDED_STATES, help="for banded"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds takes a number from 1 up")
    if any(size < 2 or size % 2 for size in options.states):
        parser.error("--states takes even numbers from 2 up, as a cell has two")
    one_thread.hold()
    if options.row == rows.BANDED:
        print(json.dumps(rows.banded(options.states, options.methods)))
    elif peers.is_installed(rows.ROWS[options.row].peer):
        print(json.dumps(rows.at_equal_error(options.row, options.rounds, options.methods)))
    else:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
