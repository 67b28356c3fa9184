"""The `eagle` command: its options and its errors.

Each subcommand is a module here, whose `run` takes the options by name and gives the exit status.
"""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import hawk


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and gives its exit status."""
    parser = _parser()
    options = vars(parser.parse_args(arguments))
    if (command := options.pop("command")) is None:
        parser.print_help()
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path may not fit the encoding
    try:
        status: int = importlib.import_module(f"eagle.cli.{command}").run(**options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough. Python flushes once more at exit, which must not fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (hawk.HawkError, OSError, MemoryError) as error:
        print(f"eagle {command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"eagle {command}: interrupted", file=sys.stderr)
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="eagle",
        description="eagle runs ensembles of hawk kernels, each sample until it is done.",
        epilog="Start with 'eagle demo'. 'eagle COMMAND --help' says more about each.",
    )
    # eagle requires the hawk of its own version.
    parser.add_argument("--version", action="version", version=f"eagle {hawk.__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    demo = commands.add_parser(
        "demo",
        help="drop 100,000 objects through an atmosphere, and map where they land",
        description="Drop objects through wind and thickening air, each until it lands. Print "
        "where they land and the steps per second, and check a few against plain Python. The "
        "status is 1 if they disagree.",
    )
    demo.add_argument(
        "--samples", type=_count, default=100_000, metavar="N", help="how many (default: 100000)"
    )
    demo.add_argument(
        "--picture",
        type=Path,
        default=Path("eagle-demo.png"),
        metavar="FILE",
        help="where to save a picture, if matplotlib is installed (default: eagle-demo.png)",
    )

    facts = "the plugins, backends, renderers, CPU, threads and cache"
    commands.add_parser(
        "doctor",
        help=f"list {facts}, and what is wrong with any",
        description=f"List {facts}. For anything unavailable, say why and what to install. The "
        "status is 1 if a plugin is broken or a kernel cannot run.",
    ).add_argument(
        "--check",
        action="store_true",
        help="also hold each available backend to the interpreter's bits, in under a minute",
    )

    commands.add_parser(
        "cache",
        help="show or clear the cache of compiled kernels",
        description="Show where compiled kernels are kept and how much room they take. "
        "HAWK_CACHE_DIR chooses the folder, and HAWK_CACHE_SIZE bounds its size.",
    ).add_argument(
        "action",
        nargs="?",
        choices=["clear"],
        help="delete the entries, and nothing else in the folder; kernels then compile again",
    )
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 10**9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 1000000000")
    return int(text)
