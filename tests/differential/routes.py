"""The ways to run that must agree: the interpreter, the host at some width, and the CUDA rig."""

import contextlib
from dataclasses import dataclass

import pytest
import rig

from hawk.backend import discovery
from hawk.system import threads
from hawk_host.runtime import kernels

# One vector is the quickest to compile, so it comes up more often.
WIDTHS = ("", "", *("1x1", "2x1", "4x1", "8x1", "8x1") * 2, "2x3", "4x2", "8x2", "16x1", "16x4")


class _EagerMaskedEntry(kernels.MaskedEntry):
    def address(self):
        self.note(samples=10**9, ticks=0)
        return super().address()


@dataclass(frozen=True)
class Interpreter:
    targets = ("numpy",)
    label = "interpreter"

    def entered(self):
        return contextlib.nullcontext()

    def device(self):
        return None


@dataclass(frozen=True)
class Host:
    vectors: str = ""
    cpu: str = "native"
    threads: int = 1
    #: Whether to take at once the masked entry, which otherwise waits for a million.
    masked: bool = False
    # The host owns NumPy's arrays. Naming it would compile a launch that `simulate` does not use.
    targets = None

    @classmethod
    def chosen(cls, choices, widths=WIDTHS, is_plain=False):
        """A plain one varies less, for trials that share their compiled kernels."""
        cpu = "generic" if choices.chance(0.12) and not is_plain else "native"
        return cls(choices.pick(widths), cpu, choices.pick([1, 1, 2, 5]), choices.chance(0.1))

    @property
    def label(self):
        return f"host {self.vectors or 'default'}"

    @contextlib.contextmanager
    def entered(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HAWK_HOST_VECTORS", self.vectors)
            patch.setenv("HAWK_HOST_CPU", self.cpu)
            if self.masked:
                patch.setattr(kernels, "MaskedEntry", _EagerMaskedEntry)
            patch.setattr(threads, "_chosen", self.threads)
            yield

    def device(self):
        return None


@dataclass(frozen=True)
class Rig:
    targets = ("cuda",)
    label = "CUDA rig"

    @contextlib.contextmanager
    def entered(self):
        with rig.machine(multiprocessors=1, resident_blocks=1):
            yield

    def device(self):
        return discovery.usable(discovery.named("cuda")).default_device()


def lacking(routes):
    """Whichever of the host and the rig some routes lack."""
    return tuple(kind() for kind in (Host, Rig) if kind not in map(type, routes))
