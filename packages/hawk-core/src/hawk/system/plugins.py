"""Loads the plugins of an entry-point group one by one, so that a bad one harms no other."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from hawk.system import forks

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

#: By the name of each hook: the class of what it offers, and how an error calls that.
Hooks = Mapping[str, tuple[type, str]]


@dataclass
class Plugin:
    """An entry point. `problem` says why it cannot be used, if it cannot."""

    name: str
    module: str
    distribution: str
    problem: str | None = None
    #: What each of its hooks returned.
    answers: dict[str, list[Any]] = field(default_factory=dict)

    def offered(self, hook: str) -> list[Any]:
        return self.answers.get(hook, [])

    def __str__(self) -> str:
        return f"{self.module} from {self.distribution}"


def load_plugins(
    group: str, hooks: Hooks, validate: Callable[[object], None] = lambda item: None
) -> list[Plugin]:
    """Gives the group's plugins, sorted by name. `validate` raises on an offer that is unfit."""
    from importlib import metadata

    points = {(point.name, point.value): point for point in metadata.entry_points(group=group)}
    plugins = []
    for _, point in sorted(points.items()):
        distribution = point.dist.name if point.dist else "an unknown distribution"
        plugins.append(plugin := Plugin(point.name, point.value, distribution))
        try:
            plugin.answers = _answers(point, hooks, validate)
        except (Exception, SystemExit) as error:
            plugin.problem = (
                f"the plugin {point.name!r} ({plugin}) failed to load with "
                f"{type(error).__name__}: {error}; reinstall or remove it"
            )
    for plugin in plugins:
        rivals = [other for other in plugins if other.name == plugin.name]
        if len(rivals) > 1:
            plugin.problem = conflict(f"plugins are named {plugin.name!r}", rivals)

    for problem in dict.fromkeys(plugin.problem for plugin in plugins if plugin.problem):
        warnings.warn(f"{group}: {problem}", RuntimeWarning, stacklevel=2)
    return plugins


def conflict(what: str, rivals: list[Plugin]) -> str:
    """Words the problem that several plugins claim one name or one array."""
    return f"{len(rivals)} {what}: {' and '.join(map(str, rivals))}; keep only one installed"


def _answers(
    point: "EntryPoint", hooks: Hooks, validate: Callable[[object], None]
) -> dict[str, list[Any]]:
    """Imports a plugin, and calls each of its hooks."""
    import pluggy

    manager, spec = pluggy.PluginManager(point.group), pluggy.HookspecMarker(point.group)
    specs: Any = SimpleNamespace(**{hook: spec(lambda: ()) for hook in hooks})
    manager.add_hookspecs(specs)
    forks.packages.add(point.module.partition(".")[0])
    manager.register(point.load(), point.name)
    manager.check_pending()
    answers = {}
    for hook, (kind, called) in hooks.items():
        answers[hook] = [item for answer in getattr(manager.hook, hook)() for item in answer]
        for item in answers[hook]:
            if not isinstance(item, kind):
                raise TypeError(f"{item!r} is not {called}")
            validate(item)
    return answers
