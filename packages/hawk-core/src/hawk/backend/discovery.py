"""Finds the installed backends, and chooses the one that runs."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hawk.backend.device import DeviceArray, is_in_main_memory
from hawk.backend.libraries import ArrayLibrary
from hawk.backend.protocol import PROTOCOL, Backend
from hawk.errors import BackendError, BadValue, HawkError, suggestion
from hawk.system.plugins import Plugin, conflict, load_plugins

__all__ = ["choose", "libraries", "library_of", "named", "offers", "plugins", "usable", "why_not"]

_HOOKS = {
    "hawk_backends": (Backend, "a hawk.backend.Backend"),
    "hawk_array_libraries": (ArrayLibrary, "a hawk.backend.ArrayLibrary"),
}


class Offer(NamedTuple):
    """A backend, the plugin that it came from, and what keeps it from running, if anything."""

    backend: Backend
    plugin: Plugin
    problem: str | None


@functools.cache
def plugins() -> list[Plugin]:
    """The plugins of the entry-point group `hawk`."""
    return load_plugins("hawk", _HOOKS, _validate)


def libraries(device: str | None = None) -> list[ArrayLibrary]:
    """The array libraries that the user has imported, for one kind of device if that is given."""
    known = (one for plugin in plugins() for one in plugin.offered("hawk_array_libraries"))
    return [one for one in known if device in (one.device, None) and one.is_imported]


def library_of(array: object) -> ArrayLibrary | None:
    return next((library for library in libraries() if library.owns(array)), None)


def _validate(backend: object) -> None:
    """Refuses a plugin whose backend breaks the protocol."""
    if not isinstance(backend, Backend):
        return
    if backend.protocol != PROTOCOL:
        raise ValueError(f"it speaks protocol {backend.protocol}, and this hawk speaks {PROTOCOL}")
    if not (isinstance(backend.target, str) and isinstance(backend.device, str)):
        raise TypeError("its target and device must be strings")
    if not isinstance(backend.priority, int):
        raise TypeError("its priority must be an integer")


@functools.cache
def offers() -> list[Offer]:
    """Every backend, the highest priority first."""
    pairs = [(b, plugin) for plugin in plugins() for b in plugin.offered("hawk_backends")]
    found = []
    for backend, plugin in sorted(pairs, key=lambda pair: -pair[0].priority):
        rivals = [other for b, other in pairs if b.target == backend.target]
        problem = plugin.problem
        if len(rivals) > 1:
            problem = conflict(f"backends are named {backend.target!r}", rivals)
        found.append(Offer(backend, plugin, problem))
    return found


def why_not(offer: Offer, *, to_compile: bool = False) -> str | None:
    """Why a backend cannot run here, or cannot even compile. Asking may load its libraries."""
    backend = offer.backend
    try:
        return offer.problem or (backend.cannot_compile() if to_compile else backend.unavailable())
    except Exception as error:
        return (
            f"it failed with {type(error).__name__}: {error}; reinstall {offer.plugin.distribution}"
        )


def named(target: str) -> Offer:
    """The backend of a name, whether or not it can run."""
    for offer in offers():
        if offer.backend.target == target:
            return offer
    targets = [offer.backend.target for offer in offers()]
    broken = "".join(f". Also, {plugin.problem}" for plugin in plugins() if plugin.problem)
    labelled = [offer.backend.target for offer in offers() if offer.backend.device == target]
    hint = f"; for that device name {labelled[0]!r}" if labelled else suggestion(target, targets)
    raise BackendError(
        f"no backend is named {target!r}{hint or '; install its package, or name another'} "
        f"(installed: {', '.join(targets) or 'none'}){broken}"
    )


def choose(who: str, targets: Sequence[str] | None, arrays: Mapping[str, object]) -> Backend:
    """The highest-priority backend among `targets` that owns all the arrays and can run.

    Failing that, one that is named takes arrays that are all in main memory, to copy them.
    """
    candidates = offers()
    if targets is not None:
        candidates = sorted(map(named, targets), key=lambda offer: -offer.backend.priority)
    best = None
    for offer in candidates:
        # To fall back on a backend that nobody asked for could be a thousand times slower.
        if best and best.backend.priority > 0 >= offer.backend.priority and targets is None:
            break
        if all(_owns(offer, array) for array in arrays.values()):
            if not why_not(offer):
                return offer.backend
            best = best or offer
    if best is None and targets and all(map(is_in_main_memory, arrays.values())):
        best = next((offer for offer in candidates if usable(offer).default_device()), None)
    if best is None:
        raise _no_common_owner(who, candidates, arrays)
    return usable(best)


def view(what: str, array: object) -> DeviceArray:
    """An array that is not in main memory, as its owner sees it."""
    for offer in offers():
        if _owns(offer, array):
            try:
                return usable(offer).view(array)
            except BadValue as error:
                raise type(error)(f"{what} {error}") from None
    raise BadValue(f"{what} {_unowned(array)}")


def _unowned(array: object) -> str:
    """The complaint about an array that no backend owns, to follow its name."""
    library = library_of(array)
    if reason := library and library.refusal(array):
        return reason
    return (
        f"is a {type(array).__name__} on a device that no backend here "
        f"({', '.join(o.backend.target for o in offers())}) can use; copy it to main "
        "memory, or install the backend for its device"
    )


def _owns(offer: Offer, array: object) -> bool:
    try:
        return offer.backend.owns(array)
    except Exception:  # an array that cannot say where it lies, or a backend that cannot tell
        return False


def _no_common_owner(who: str, candidates: list[Offer], arrays: Mapping[str, object]) -> HawkError:
    """The error that says why no one backend owns all the arrays."""
    if not candidates:
        return BackendError(f"{who}: no backend is installed; reinstall hawk-core and hawk-host")
    owners, decider = offers(), None
    for name, array in arrays.items():
        own = [offer for offer in offers() if _owns(offer, array)]
        if not own:
            return BadValue(f"{who}: {name!r} {_unowned(array)}")
        remaining = [offer for offer in owners if offer in own]
        if not remaining:
            return BadValue(
                f"{who}: {decider!r} is on {owners[0].backend.device} and {name!r} is on "
                f"{own[0].backend.device}; move them to one device"
            )
        if len(remaining) < len(owners):
            owners, decider = remaining, name
    return BadValue(
        f"{who}: {decider!r} is on {owners[0].backend.device}, which the targets "
        f"({', '.join(o.backend.target for o in candidates)}) cannot use; copy it to main "
        f"memory, or deploy for {owners[0].backend.target!r}"
    )


def usable(offer: Offer, *, to_compile: bool = False) -> Backend:
    """The backend of an offer. It raises if that cannot run here, or cannot even compile."""
    if problem := why_not(offer, to_compile=to_compile):
        raise BackendError(f"the backend {offer.backend.target!r} is unavailable: {problem}")
    return offer.backend
