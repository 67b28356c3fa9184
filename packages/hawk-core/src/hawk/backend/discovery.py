"""Finds the installed backends, and chooses the one that runs."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pluggy

from hawk.backend.protocol import PROTOCOL, Backend
from hawk.errors import BackendError, BadValue, suggestion
from hawk.plugins import Plugin, conflict, load_plugins


class _Hooks:
    @pluggy.HookspecMarker("hawk")
    def hawk_backends(self) -> Iterable[Backend]:
        """The backends that a plugin offers."""
        return ()


class Offer(NamedTuple):
    """A backend, the plugin that it came from, and what keeps it from running, if anything."""

    backend: Backend
    plugin: Plugin
    problem: str | None


@functools.cache
def plugins() -> list[Plugin]:
    return load_plugins("hawk", _Hooks, _validate)


def _validate(backend: object) -> None:
    if not isinstance(backend, Backend):
        raise TypeError(f"{backend!r} is not a hawk.backend.Backend")
    if backend.protocol != PROTOCOL:
        raise ValueError(f"it speaks protocol {backend.protocol}, and this hawk speaks {PROTOCOL}")
    if not (isinstance(backend.target, str) and isinstance(backend.device, str)):
        raise TypeError("its target and device must be strings")


@functools.cache
def offers() -> list[Offer]:
    """Every backend, the highest priority first."""
    pairs = [(b, plugin) for plugin in plugins() for b in plugin.answers.get("hawk_backends", ())]
    found = []
    for backend, plugin in sorted(pairs, key=lambda pair: -pair[0].priority):
        rivals = [other for b, other in pairs if b.target == backend.target]
        problem = plugin.problem
        if len(rivals) > 1:
            problem = conflict(f"backends are named {backend.target!r}", rivals)
        found.append(Offer(backend, plugin, problem))
    return found


def why_not(offer: Offer) -> str | None:
    """Why a backend cannot run here. Asking may load its libraries."""
    try:
        return offer.problem or offer.backend.unavailable()
    except Exception as error:
        return (
            f"it failed with {type(error).__name__}: {error}; reinstall {offer.plugin.distribution}"
        )


def named(target: str) -> Offer:
    for offer in offers():
        if offer.backend.target == target:
            return offer
    targets = [offer.backend.target for offer in offers()]
    broken = "".join(f". Also, {plugin.problem}" for plugin in plugins() if plugin.problem)
    raise BackendError(
        f"no backend is named {target!r}{suggestion(target, targets) or '; install its package'} "
        f"(installed: {', '.join(targets) or 'none'}){broken}"
    )


def choose(who: str, targets: Sequence[str] | None, arrays: Mapping[str, object]) -> Backend:
    """The highest-priority backend among `targets` that owns all the arrays."""
    candidates = [o for o in offers() if targets is None or o.backend.target in targets]
    if not candidates:
        raise BackendError(f"{who}: no backend is installed; reinstall hawk-core and hawk-host")
    owners, previous = candidates, None
    for name, array in arrays.items():
        own = [offer for offer in candidates if offer.backend.owns(array)]
        if not own:
            raise BadValue(
                f"{who}: {name!r} is a {type(array).__name__} on a device that no backend here "
                f"({', '.join(o.backend.target for o in candidates)}) can use; copy it to main "
                "memory, or install the backend for its device"
            )
        remaining = [offer for offer in owners if offer in own]
        if not remaining:
            raise BadValue(
                f"{who}: {previous!r} is on {owners[0].backend.device} and {name!r} is on "
                f"{own[0].backend.device}; move them to one device"
            )
        previous = name if len(remaining) < len(owners) else previous
        owners = remaining
    return usable(owners[0])


def usable(offer: Offer) -> Backend:
    if problem := why_not(offer):
        raise BackendError(f"the backend {offer.backend.target!r} is unavailable: {problem}")
    return offer.backend
