"""Runs cases from the command line, and says how each went."""

import argparse
import fnmatch
import sys
import time
from collections.abc import Sequence

from hawk.backend import Backend, discovery
from hawk.errors import HawkError
from hawk.testing.judging import Case


def report(cases: Sequence[Case], backend: Backend) -> bool:
    """Prints a line for each case, and a verdict. Gives whether all passed."""
    failed, start, width = 0, time.monotonic(), max(len(case.name) for case in cases)
    for case in cases:
        print(f"{case.name:<{width}}", end="  ", flush=True)  # first, in case of a crash
        problem = case.failure(backend)
        print("ok" if problem is None else f"FAILED: {problem}", flush=True)
        failed += problem is not None
    verdict = f"FAILED {failed} of" if failed else "passed all"
    print(f"\n{backend.target!r} {verdict} {len(cases)} cases in {time.monotonic() - start:.0f} s")
    return not failed


def main(command: str, cases: Sequence[Case], arguments: Sequence[str] | None = None) -> int:
    """Runs the cases that a command line chooses, and prints how each went.

    Args:
        command: What the help and the errors call the program.
        cases: The suite to choose from.
        arguments: The target, and then `--quick` or `--only PATTERN`. By default, the process's.

    Returns:
        The exit status: 0 if the backend passes, 1 if it fails a case, and 2 if it cannot run.

    Examples:
        >>> suite = [Case("one", lambda on: on.note("x", 1))]
        >>> main("suite", suite, ["numpy"])  # doctest: +ELLIPSIS
        one  ok
        <BLANKLINE>
        'numpy' passed all 1 cases in ... s
        0
    """
    parser = argparse.ArgumentParser(
        prog=command,
        description="Hold a backend to the interpreter's bits. The status is 0 if it passes, "
        "1 if it fails a case, and 2 if it cannot run.",
    )
    parser.add_argument("target", help="the backend's name, as 'eagle doctor' lists it")
    parser.add_argument("--quick", action="store_true", help="run only the short self-test")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="such as 'math/*'")
    options = parser.parse_args(arguments)
    chosen = [
        case
        for case in cases
        if fnmatch.fnmatchcase(case.name, options.only) and (case.quick or not options.quick)
    ]
    if not chosen:
        topics = ", ".join(dict.fromkeys(f"'{case.name.partition('/')[0]}/*'" for case in cases))
        parser.error(f"no case matches {options.only!r}; try one of {topics}")
    try:
        backend = discovery.usable(discovery.named(options.target))
    except HawkError as error:
        print(f"{command}: {error}", file=sys.stderr)
        return 2
    return 0 if report(chosen, backend) else 1
