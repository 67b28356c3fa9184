"""`Graph`: describe a step once, look at it, and run it often."""

import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from eagle import plugins
from eagle.graph.flattening import Entry, FlatGraph
from eagle.graph.hazards import Edge
from eagle.graph.lowering import BuiltGraph
from eagle.graph.steps import Launchable, checked_name, tree_of, trees_of
from eagle.graph.tree import Tree, inner_names
from hawk.errors import BadType, BadValue, Busy
from hawk.ir import Type
from hawk.running import whole_number
from hawk.system import forks

if TYPE_CHECKING:
    from eagle.records import Record

_ONCE, _MANY = 1, Type.I64.highest
#: The nodes of a branch in order, each with the name that came with it.
_Branch = list[tuple[Tree, str | None]]


class Graph(Launchable):
    """Nodes in stages. Its edges follow from the arrays, and a launch replays it natively.

    One caller at a time may change or launch it; another gets `Busy`. Looking never waits.

    Examples:
        >>> import eagle, hawk, numpy as np
        >>> twice = eagle.deploy(hawk.kernel("def twice(x: Scalar, y: Mutable[Scalar]): y = 2 * x"))
        >>> x, y, z = np.ones(2), np.zeros(2), np.zeros(2)
        >>> graph = Graph().add(twice.bind(x, y)).add(twice.bind(y, z)).build().launch()
        >>> graph.edges(), z
        ([Edge(src=0, dst=1, plane='y', kind='RAW')], array([4., 4.]))
    """

    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._names: set[str] = set()
        self._flat = FlatGraph([])
        self._built: BuiltGraph | None = None
        # The call in flight. Unlike a lock, no Ctrl-C can leave this taken: see `_exclusively`.
        self._caller: dict[None, list[str]] = {}
        _living.add(self)

    def add(self, step: object, name: str | None = None) -> Self:
        """Adds a stage of one node.

        Args:
            step: A node, a bound kernel or a callable. A callable that `eagle.graph.opaque` has
                not wrapped declares nothing, so it is a barrier.
            name: The node's name. By default, the step's own.

        Returns:
            This graph.

        Examples:
            >>> Graph().add(print).add(print, name="again")
            <eagle.Graph 2 nodes, 2 stages, unbuilt>
        """
        who = "eagle.Graph.add"
        branch = [(tree_of(who, step), checked_name(who, name))]
        self._exclusively("add", self._add_stage, who, [branch], False)
        return self

    def add_node(self, node: object, name: str | None = None) -> Self:
        """Adds a stage of one node, just as `add` does.

        Args:
            node: A node, a bound kernel or a callable.
            name: The node's name. By default, its own.

        Returns:
            This graph.

        Examples:
            >>> Graph().add_node(print)
            <eagle.Graph 1 nodes, 1 stages, unbuilt>
        """
        return self.add(node, name)

    def add_group(self, branches: Sequence[object], names: Sequence[object] | None = None) -> Self:
        """Adds a stage whose branches may run at once.

        Args:
            branches: Each is a step, or a list of steps to run in order.
            names: For each branch a name, or for a list, a list of names.

        Returns:
            This graph.

        Examples:
            >>> Graph().add_group([print, [print, print]], names=["a", ["b", "c"]])
            <eagle.Graph 3 nodes, 1 stages, unbuilt>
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
            trees = trees_of(who, branch)
            own = [*name] if isinstance(name, list | tuple) else [name, *[None] * (len(trees) - 1)]
            if len(own) != len(trees):
                raise BadValue(f"{who}: {name!r} names a branch of {len(trees)}; give one a node")
            stage.append([(tree, checked_name(who, n)) for tree, n in zip(trees, own, strict=True)])
        self._exclusively("add_group", self._add_stage, who, stage, True)
        return self

    def _add_stage(self, who: str, branches: list[_Branch], in_group: bool) -> None:
        entries = [
            Entry(tree, name or (tree.name if tree.is_named else None), self._stages, i, in_group)
            for i, branch in enumerate(branches)
            for tree, name in branch
        ]
        if self._built:
            raise BadValue(
                f"{who}: {entries[0].name or entries[0].tree.name!r} comes after the graph was "
                "built; add every node first, or make a new Graph"
            )
        names = [entry.name for entry in entries if entry.name]
        names += [name for entry in entries for name in inner_names(entry.tree)]
        for name, count in Counter(names).items():
            if count > 1 or name in self._names:
                raise BadValue(
                    f"{who}: the name {name!r} is given twice; choose another, or give none"
                )
        self._names.update(names)
        self._entries += entries

    def edges(self) -> list[Edge]:
        """Tells what must wait for what.

        Returns:
            The edges between the nodes, which are numbered in their order of adding.

        Examples:
            >>> import eagle, numpy as np
            >>> x = np.zeros(3)
            >>> Graph().add(eagle.nodes.fill(x, 1)).add(eagle.nodes.fill(x[1:], 2)).edges()
            [Edge(src=0, dst=1, plane='out', kind='WAW')]
        """
        return self._current().edges()

    def build(self, record: bool = False) -> Self:
        """Checks the graph and prepares its replay. After that it takes no more nodes.

        Args:
            record: Whether each launch from now on leaves a `record` for `eagle.diff.reverse`.

        Returns:
            This graph.

        Examples:
            >>> Graph().add(lambda: None).build(record=True).launch(times=2).record
            <eagle.diff.Record of a graph, 2 runs of nodes>
        """
        if not isinstance(record, bool):
            raise BadType(f"eagle.Graph.build: record is {record!r}; give True or False")
        self._exclusively("build", self._build, record)
        return self

    def _build(self, record: bool = False) -> BuiltGraph:
        if self._built is None or (record and not self._built.is_recording):
            flat = self._current()
            flat.check_siblings()
            if record:
                from eagle.graph.recording import RecordingGraph

                self._built = RecordingGraph(flat)
            else:
                self._built = BuiltGraph(flat)
        return self._built

    @property
    def record(self) -> "Record | None":
        """The record of the latest `launch`, if the graph records and that call did not raise."""
        return self._built.record if self._built else None

    def launch(self, times: int = 1) -> Self:
        """Runs the graph, and waits. It is built first if need be.

        Args:
            times: How often to run it.

        Returns:
            This graph.

        Examples:
            >>> _ = Graph().add(lambda: print("ran")).launch(times=2)
            ran
            ran
        """
        built = self._built
        # No thread can come between these tests and the end of that call. `is` keeps out 1.0.
        if times is _ONCE and built and built.at_once and not self._caller and not built.updates:
            built.at_once()
            return self
        if type(times) is not int or not 0 < times < _MANY:
            times = min(whole_number("eagle.Graph.launch", "times", times), _MANY)
        built = self._built or self.build()._build()
        if times or built.is_recording:  # even `times=0` replaces the record
            self._exclusively("launch", built.run, times)
        return self

    def reset(self) -> Self:
        """Sets each node's count of launches back to 0, so that it draws the same numbers again.

        No array changes. A bound kernel has one count, in whichever graphs it is.

        Returns:
            This graph.

        Examples:
            >>> import eagle, hawk, numpy as np
            >>> count = eagle.deploy(hawk.kernel("def count(k: Mutable[Index]): k = step_index()"))
            >>> graph = Graph().add(count.bind(k := np.zeros(1, int)))
            >>> _ = graph.launch(times=5).reset().launch(times=2)
            >>> k
            array([1])
        """
        self._exclusively("reset", self._reset)
        return self

    def _reset(self) -> None:
        for leaf in self._current().leaves:
            leaf.reset()

    def _exclusively(self, method: str, work: Callable[..., object], *args: object) -> None:
        """Calls `work(*args)`, or raises `Busy` if another call is at work on this graph."""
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
        return self._built.context.backend.device if self._built else None

    @property
    def schedule(self) -> tuple[str, ...]:
        """How each stage runs, or () until it is built."""
        return self._built.schedule if self._built else ()

    @property
    def _stages(self) -> int:
        return self._entries[-1].stage + 1 if self._entries else 0

    def _current(self) -> FlatGraph:
        """Gives the graph laid flat, which is made anew only after a node was added."""
        flat = self._flat
        if len(flat.entries) != len(self._entries):
            self._flat = flat = FlatGraph(self._entries[:])
        return flat

    def render(self, renderer: str) -> Any:
        """Draws the graph as it stands.

        Args:
            renderer: "text", "plot", "mermaid", "dot", "notebook", or the name of a plugin's.

        Returns:
            Whatever that renderer makes.

        Examples:
            >>> Graph().add(print).render("mermaid").splitlines()[0]
            'flowchart TD'
        """
        backend = self.backend  # read once: another thread may be building
        diagram = self._current().diagram(backend, self.schedule if backend else ())
        return plugins.render(renderer, diagram)

    def show(self) -> None:
        """Prints a picture in text.

        Examples:
            >>> Graph().add(print).add(print).show()  # doctest: +ELLIPSIS
            eagle.Graph  2 nodes ...
        """
        print(self.render("text"))

    def plot(self) -> Any:
        """Draws a picture.

        Returns:
            A matplotlib Figure.

        Examples:
            >>> figure = Graph().add(print).plot()
        """
        return self.render("plot")

    def to_mermaid(self) -> str:
        """Describes the graph for Mermaid.

        Returns:
            The text of a flowchart.

        Examples:
            >>> Graph().add(print).to_mermaid().splitlines()[0]
            'flowchart TD'
        """
        return str(self.render("mermaid"))

    def to_dot(self) -> str:
        """Describes the graph for Graphviz.

        Returns:
            Text in the DOT language.

        Examples:
            >>> Graph().add(print).to_dot().splitlines()[0]
            'digraph eagle {'
        """
        return str(self.render("dot"))

    def __str__(self) -> str:
        return repr(self) if plugins.why_not("text") else str(self.render("text"))

    def _repr_mimebundle_(self, **_: object) -> Any:
        return None if plugins.why_not("notebook") else self.render("notebook")

    def __repr__(self) -> str:
        nodes, state = len(self._entries), self.backend or "unbuilt"
        return f"<eagle.Graph {nodes} nodes, {self._stages} stages, {state}>"


def _end_calls() -> None:
    """Frees the graphs in a child of `fork`, which has none of the threads that were at work."""
    for graph in _living:
        if graph._caller:
            graph._caller = {}
            if graph._built:
                graph._built.prepare()


_living: weakref.WeakSet[Graph] = weakref.WeakSet()
forks.in_child(_end_calls)
