"""Loads the plugins of an entry-point group one by one, so that a bad one harms no other."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import pluggy


@dataclass
class Plugin:
    """An entry point. `problem` says why it cannot be used, if it cannot."""

    name: str
    module: str
    distribution: str
    problem: str | None = None
    #: What each of its hooks returned.
    answers: dict[str, list[Any]] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.module} from {self.distribution}"


def load_plugins(group: str, specs: type, validate: Callable[[str, object], None]) -> list[Plugin]:
    """The group's plugins, sorted by name.

    Each hook in `specs` returns a sequence, and `validate(hook, item)` raises on one that is unfit.
    """
    points = {(point.name, point.value): point for point in metadata.entry_points(group=group)}
    plugins = [_load(group, specs, validate, point) for _, point in sorted(points.items())]

    by_name = defaultdict(list)
    for plugin in plugins:
        by_name[plugin.name].append(plugin)
    for name, rivals in by_name.items():
        for plugin in rivals if len(rivals) > 1 else ():
            plugin.problem = conflict(f"plugins are named {name!r}", rivals)

    for problem in dict.fromkeys(plugin.problem for plugin in plugins if plugin.problem):
        warnings.warn(f"{group}: {problem}", RuntimeWarning, stacklevel=2)
    return plugins


def conflict(what: str, rivals: list[Plugin]) -> str:
    return f"{len(rivals)} {what}: {' and '.join(map(str, rivals))}; keep only one installed"


def _load(
    group: str, specs: type, validate: Callable[[str, object], None], point: metadata.EntryPoint
) -> Plugin:
    plugin = Plugin(point.name, point.value, _distribution(point))
    manager = pluggy.PluginManager(group)
    manager.add_hookspecs(specs)
    try:
        manager.register(point.load(), point.name)
        manager.check_pending()
        answers = {
            name: [item for answer in hook() for item in answer]
            for name, hook in vars(manager.hook).items()
        }
        for name, items in answers.items():
            for item in items:
                validate(name, item)
        plugin.answers = answers
    except (Exception, SystemExit) as error:
        plugin.problem = (
            f"the plugin {point.name!r} ({plugin}) failed to load with "
            f"{type(error).__name__}: {error}; reinstall or remove it"
        )
    return plugin


def _distribution(point: metadata.EntryPoint) -> str:
    return point.dist.name if point.dist else "an unknown distribution"
