"""The `eagle` command. Each subcommand is a module with `configure(parser)` and `run(options)`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from eagle import __version__
from eagle.cli import cache, demo, doctor
from hawk import HawkError

_COMMANDS = {"demo": demo, "doctor": doctor, "cache": cache}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command is None:
        parser.print_help()
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path may not fit the encoding
    try:
        status: int = _COMMANDS[options.command].run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough. Python flushes once more at exit, which must not fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (HawkError, OSError, MemoryError) as error:
        print(f"eagle {options.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"eagle {options.command}: interrupted", file=sys.stderr)
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="eagle",
        description="eagle runs ensembles of hawk kernels, each sample until it is done.",
        epilog="Start with 'eagle demo'. 'eagle COMMAND --help' says more about each.",
    )
    parser.add_argument("--version", action="version", version=f"eagle {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.SUMMARY))
    return parser
