"""Finds the other solvers, and says how to install one that is missing."""

import importlib
import importlib.util
import sys

_INSTALLS = {
    "scipy": 'pip install -e ".[bench]"',
    "diffrax": 'pip install -e ".[bench]"',
    "matplotlib": 'pip install -e ".[bench]"',
    "heyoka": 'pip install -e ".[bench-solvers]"',
    "numbalsoda": 'apt-get install gfortran, and then pip install -e ".[bench-solvers]"',
}


def is_installed(peer):
    if importlib.util.find_spec(peer) is not None:
        return True
    print(f"{peer} is missing, so it is left out: {_INSTALLS[peer]}", file=sys.stderr)
    return False


def module(tool):
    return importlib.import_module(f"benchmarks.equations.with_{tool}")
