"""`Graph`: describe a step once, look at it, and run it often."""

import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from eagle import plugins
from eagle.graph.conditionals import inner_names, sequence
from eagle.graph.hazards import Edge
from eagle.graph.lowering import Lowering
from eagle.graph.node import Node, checked_name
from eagle.graph.outline import Entry, Outline
from eagle.graph.steps import as_node
from hawk.errors import BadType, BadValue, Busy
from hawk.ir.types import Type
from hawk.running.options import whole_number
from hawk.system import forks

if TYPE_CHECKING:
    from eagle.records import Record

_ONCE, _MANY = 1, Type.I64.highest


class Graph:
    """Nodes in stages. Its edges follow from the arrays, and a launch replays it natively.

    One caller at a time may change or launch it; another gets `Busy`. Looking never waits.

    >>> import eagle, hawk, numpy as np
    >>> double = eagle.deploy(hawk.kernel("def double(x: Scalar, y: Mutable[Scalar]): y = 2 * x"))
    >>> x, y, z = np.ones(2), np.zeros(2), np.zeros(2)
    >>> graph = Graph().add(double.bind(x, y)).add(double.bind(y, z)).build().launch()
    >>> graph.edges(), z
    ([Edge(src=0, dst=1, plane='y', kind='RAW')], array([4., 4.]))
    """

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._names: set[str] = set()
        self._outline = Outline([])
        self._built: Lowering | None = None
        # The call in flight. Unlike a lock, no Ctrl-C can leave this taken: see `_exclusively`.
        self._caller: dict[None, list[str]] = {}
        _living.add(self)

    def add(self, step: object, name: str | None = None) -> Self:
        """Add a stage of one node: a node, a bound kernel or a callable.

        A callable that is not wrapped by `eagle.graph.opaque` declares nothing, so it is a barrier.
        """
        who = "eagle.Graph.add"
        self._add_stage("add", [[(as_node(who, step), checked_name(who, name))]], in_group=False)
        return self

    def add_node(self, node: object, name: str | None = None) -> Self:
        """The same as `add`."""
        return self.add(node, name)

    def add_group(self, branches: Sequence[object], names: Sequence[object] | None = None) -> Self:
        """Add a stage whose branches may run at once. A branch is a step, or a list in order.

        `names` has one item for each branch: a name, or for a list, a list of names.
        """
        who = "eagle.Graph.add_group"
        if not isinstance(branches, list | tuple) or not branches:
            raise BadType(f"{who}: give a list of one or more branches")
        names = [None] * len(branches) if names is None else names
        if not isinstance(names, list | tuple) or len(names) != len(branches):
            raise BadValue(
                f"{who}: names is {names!r}; give a list of {len(branches)}, one a branch"
            )
        stage = []
        for branch, name in zip(branches, names, strict=True):
            nodes = sequence(who, branch)
            own = [*name] if isinstance(name, list | tuple) else [name, *[None] * (len(nodes) - 1)]
            if len(own) != len(nodes):
                raise BadValue(f"{who}: {name!r} names a branch of {len(nodes)}; give one a node")
            stage.append([(node, checked_name(who, n)) for node, n in zip(nodes, own, strict=True)])
        self._add_stage("add_group", stage, in_group=True)
        return self

    def _add_stage(
        self, method: str, branches: list[list[tuple[Node, str | None]]], *, in_group: bool
    ) -> None:
        def add() -> None:
            stage = self._stages()
            entries = [
                Entry(node, name or (node._name if node._is_named else None), stage, i, in_group)
                for i, branch in enumerate(branches)
                for node, name in branch
            ]
            if self._built:
                raise BadValue(
                    f"eagle.Graph.{method}: {entries[0].name or entries[0].node._name!r} comes "
                    "after the graph was built; add every node first, or make a new Graph"
                )
            names = [entry.name for entry in entries if entry.name]
            names += [name for entry in entries for name in inner_names(entry.node)]
            for name, count in Counter(names).items():
                if count > 1 or name in self._names:
                    raise BadValue(
                        f"eagle.Graph.{method}: the name {name!r} is given twice; "
                        "choose another, or give none"
                    )
            self._names.update(names)
            self._entries += entries

        self._exclusively(method, add)

    def edges(self) -> list[Edge]:
        """What must wait for what, between nodes numbered in their order of adding."""
        return self._current().edges()

    def build(self, record: bool = False) -> Self:
        """Check the graph and prepare its replay. After that it takes no more nodes.

        With `record=True`, each launch from now on leaves a `record` for `eagle.diff.reverse`.
        """
        if not isinstance(record, bool):
            raise BadType(f"eagle.Graph.build: record is {record!r}; give True or False")
        self._exclusively("build", self._build, record)
        return self

    def _build(self, record: bool = False) -> Lowering:
        if self._built is None or (record and not self._built.is_recording):
            outline = self._current()
            outline.check_siblings()
            if record:
                from eagle.graph.recording import Recording

            self._built = Recording(outline) if record else Lowering(outline)
        return self._built

    @property
    def record(self) -> "Record | None":
        """Of the latest call of `launch`, if the graph records and that call did not raise."""
        return self._built.record if self._built else None

    def launch(self, times: int = 1) -> Self:
        """Run it `times` times, and wait. It is built first if need be."""
        built = self._built
        # No thread can come between these tests and the end of that call. `is` keeps out 1.0.
        if (
            times is _ONCE
            and built
            and built.at_once
            and not self._caller
            and not built.stale.copies
        ):
            built.at_once()
            return self
        if type(times) is not int or not 0 < times < _MANY:
            times = min(whole_number("eagle.Graph.launch", "times", times), _MANY)
        built = self._built or self.build()._build()
        if times or built.is_recording:  # even no pass replaces the record
            self._exclusively("launch", built.run, times)
        return self

    def _exclusively(self, method: str, work: Callable[..., object], *args: object) -> None:
        mine, caller = [method], self._caller
        try:
            holder = caller.setdefault(None, mine)
            if holder is not mine:
                raise Busy(
                    f"eagle.Graph.{method}: a call of {holder[0]} is still running on this Graph; "
                    "wait for it to return, or give each thread a Graph of its own"
                )
            work(*args)
        finally:
            # Python raises KeyboardInterrupt only at calls and loops, and here there are none.
            if None in caller and caller[None] is mine:
                del caller[None]

    @property
    def backend(self) -> str | None:
        """The device that it runs on, such as "cpu", or None until it is built."""
        return self._built.backend.device if self._built else None

    @property
    def schedule(self) -> tuple[str, ...]:
        """How each stage runs, or () until it is built."""
        return self._built.schedule if self._built else ()

    def _stages(self) -> int:
        return self._entries[-1].stage + 1 if self._entries else 0

    def _current(self) -> Outline:
        outline = self._outline
        if len(outline.entries) != len(self._entries):
            self._outline = outline = Outline(self._entries[:])
        return outline

    def render(self, renderer: str) -> Any:
        """What the renderer of that name makes of the graph as it stands."""
        backend = self.backend  # read once: another thread may be building
        diagram = self._current().diagram(backend, self.schedule if backend else ())
        return plugins.render(renderer, diagram)

    def show(self) -> None:
        """Print a picture in text."""
        print(self.render("text"))

    def plot(self) -> Any:
        """A picture, as a matplotlib Figure."""
        return self.render("plot")

    def to_mermaid(self) -> str:
        """A picture, as Mermaid's text."""
        return str(self.render("mermaid"))

    def to_dot(self) -> str:
        """A picture, as Graphviz's text."""
        return str(self.render("dot"))

    def __str__(self) -> str:
        return repr(self) if plugins.why_not("text") else str(self.render("text"))

    def _repr_mimebundle_(self, **_: object) -> Any:
        return None if plugins.why_not("notebook") else self.render("notebook")

    def __repr__(self) -> str:
        nodes, state = len(self._entries), self.backend or "unbuilt"
        return f"<eagle.Graph {nodes} nodes, {self._stages()} stages, {state}>"

    def __reduce__(self) -> NoReturn:
        raise BadType(
            f"{self!r} holds this process's memory, so it cannot be pickled or copied; "
            "send the plans, and make the graph there"
        )


def _end_calls() -> None:
    """A child of `fork` has none of the threads that were launching, so it waits for none."""
    for graph in _living:
        if graph._caller:
            graph._caller = {}
            if graph._built:
                graph._built.prepare()


_living: weakref.WeakSet[Graph] = weakref.WeakSet()
forks.in_child(_end_calls)
