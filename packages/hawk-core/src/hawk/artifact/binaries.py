"""Compiles a kernel ahead of time, and collects what the backends make."""

from collections.abc import Callable, Collection

from hawk.backend import discovery
from hawk.backend.discovery import Offer
from hawk.errors import BackendError, HawkError
from hawk.ir import Program, Role, Type
from hawk.passes.schedule import advance, single_launch
from hawk.running.compiling import compile_program
from hawk.running.settings import Settings
from hawk.system.cache import Cache, digest_of, sealed


class _Recorder(Cache):
    """The usual cache, which also notes each entry that it hands out, as a file's content."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, bytes] = {}

    def fetch(self, key: str, build: Callable[[], bytes]) -> bytes:
        payload, digest = super().fetch(key, build), digest_of(key)
        self.files[f"{digest}.hawk-bin"] = sealed(digest, payload)
        return payload


def offers_for(targets: Collection[str] | None) -> list[Offer]:
    """Finds the backends named, which need not be able to run here; else those that run unnamed."""
    if (names := Settings(targets).targets) is None:
        unnamed = (offer for offer in discovery.offers() if offer.backend.priority > 0)
        return [offer for offer in unnamed if not discovery.why_not(offer)]
    offers = [discovery.named(name) for name in sorted(set(names))]
    for offer in offers:
        if offer.problem:
            raise BackendError(f"the backend {offer.backend.target!r} is broken: {offer.problem}")
    return offers


def compile_ahead(kernel: Program, offer: Offer, *, is_derivative: bool) -> dict[str, bytes]:
    """Compiles a kernel for one backend, and gives the binaries by their file names."""
    backend, programs = offer.backend, [single_launch(kernel)]
    if kernel.mask and not kernel.slots_of(Role.RESULT) and not is_derivative:
        # It can finish its samples, so it may be given to `eagle.simulate` alone.
        slots = [slot for slot in kernel.slots if not slot.role.is_mask]
        programs.append(advance([kernel], slots, inplace=False))
    try:
        # A backend may compile its own runtime along with a process's first kernel. That goes
        # unrecorded, so that an artifact does not depend on what ran before its build.
        compile_program(programs[0], backend, Type.F64, Cache())
        recorder = _Recorder()
        for program in programs:
            for precision in (Type.F64, Type.F32):
                compile_program(program, backend, precision, recorder)
    except HawkError:
        raise
    except Exception as error:
        reason = discovery.why_not(offer) or f"{type(error).__name__}: {error}"
        raise BackendError(
            f"hawk.artifact.build: the backend {backend.target!r} cannot compile {kernel.name!r} "
            f"here: {reason}. Without it in targets=, the artifact compiles where it runs"
        ) from error
    return recorder.files
