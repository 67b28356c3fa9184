"""Turns branches, loops and early exits into nested regions.

`break`, `continue` and `return` are exits. A path that takes one leaves a flag and a copy of the
variables that its target will need. What follows runs under `if alive`, one stretch after another
rather than nested, and the target picks each variable from whichever way the sample came.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from hawk.frontend.evaluate import references
from hawk.frontend.evaluate.joins import UNREACHED, Joiner, LoopCarrier, kinds_of, widened
from hawk.frontend.evaluate.references import Pools
from hawk.frontend.values.model import BOOL, INT, UNASSIGNED, Num, NumberKind, Unusable
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import map_leaves
from hawk.ir import FALSE, TRUE, Const, Type, Value, Var
from hawk.ir.builder import Block
from hawk.ir.memory import SMALL


class Exit(NamedTuple):
    """The condition under which an exit was taken, and the variables as they were then."""

    taken: Value
    variables: Mapping[str, object]


class _Path(NamedTuple):
    """How one side of a branch ended."""

    block: Block
    value: object
    alive: Value
    exits: dict[object, Exit]
    assigned: dict[str, object]


class Flow:
    """The variables of one call of a function, and the paths through it.

    A statement starts with `alive` true and no exits pending; `guarded` sees to that.
    """

    def __init__(self, scalars: Scalars, variables: dict[str, object]) -> None:
        self.scalars, self.builder = scalars, scalars.builder
        self.variables = variables
        self.alive: Value = TRUE
        self.exits: dict[object, Exit] = {}
        self._overwritten: dict[str, object] = {}

    def get(self, name: str) -> object:
        return self.variables.get(name, UNASSIGNED)

    def assign(self, name: str, value: object) -> None:
        self._overwritten.setdefault(name, self.get(name))
        self.variables[name] = value

    def exit(self, label: object, names: Iterable[str]) -> None:
        """Leaves for `label`, taking the variables `names` along."""
        self.exits[label] = Exit(TRUE, {name: self.get(name) for name in names})
        self.alive = FALSE

    def rejoin(self, label: object) -> None:
        """Joins the paths that left for `label` to those that got here directly."""
        if label not in self.exits:
            return
        taken, variables = self.exits.pop(label)
        joiner = Joiner(self.scalars, Block(), Block())
        for name, value in variables.items():
            self.assign(name, value if self.alive == FALSE else joiner.join(value, self.get(name)))
        joiner.finish(taken)
        self.alive = self.builder.op("or", self.alive, taken) if self.exits else TRUE

    def guarded(self, work: Callable[[], object]) -> object:
        """Does `work` for the samples that have taken no exit."""
        exits = self.exits

        def skip() -> None:
            self.alive, self.exits = FALSE, exits

        if self.alive == FALSE:
            return UNREACHED
        return self.branch(self.alive, work, skip)

    def sequence(self, steps: Iterable[Callable[[], object]]) -> None:
        """Does each step in order, for the samples that have taken no exit before it."""
        pending = deque(steps)

        def run_until_exit() -> None:
            while pending and self.alive == TRUE:
                pending.popleft()()

        while pending and self.alive != FALSE:
            self.guarded(run_until_exit)

    def branch(
        self,
        condition: Value,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        rare: bool = False,
    ) -> object:
        """Evaluates both sides, and joins their variables, their exits and what they return."""
        if isinstance(condition, Const):
            return then() if condition.value else otherwise()
        location = self.builder.location
        paths = self._follow(then), self._follow(otherwise)
        self.builder.location = location

        joiner = Joiner(self.scalars, paths[0].block, paths[1].block)

        def join(*values: object) -> object:
            sides = zip(paths, values, strict=True)
            return joiner.join(*(UNREACHED if path.alive == FALSE else x for path, x in sides))

        def flag(a: Value, b: Value) -> object:
            return joiner.join(self.scalars.flag(a), self.scalars.flag(b))

        value, alive = join(paths[0].value, paths[1].value), flag(paths[0].alive, paths[1].alive)
        for name in paths[0].assigned | paths[1].assigned:
            self.assign(name, join(*(path.assigned.get(name, self.get(name)) for path in paths)))
        exits = {}
        for label, (_, names) in (paths[0].exits | paths[1].exits).items():
            a, b = (path.exits.get(label, Exit(FALSE, {})) for path in paths)
            sides = ((a.variables.get(n, UNREACHED), b.variables.get(n, UNREACHED)) for n in names)
            exits[label] = flag(a.taken, b.taken), [joiner.join(*pair) for pair in sides], names
        joiner.finish(condition, rare)

        self.alive = self.scalars.truth(alive)
        self.exits = {
            label: Exit(self.scalars.truth(taken), dict(zip(names, values, strict=True)))
            for label, (taken, values, names) in exits.items()
        }
        return value

    def _follow(self, work: Callable[[], object]) -> _Path:
        """Evaluates `work` into a block of its own, and undoes its assignments."""
        outer, self._overwritten = self._overwritten, {}
        self.alive, self.exits = TRUE, {}
        try:
            with self.builder.inside(Block()) as block:
                value = work()
            assigned = {name: self.get(name) for name in self._overwritten}
            return _Path(block, value, self.alive, self.exits, assigned)
        finally:
            self.variables.update(self._overwritten)
            self._overwritten = outer
            self.alive, self.exits = TRUE, {}

    def loop(
        self,
        names: Iterable[str],
        limit: Value,
        iteration: Callable[[Num], Value],
        memo: dict[str, object],
        *,
        endless: bool,
    ) -> None:
        """Writes a run-time loop that assigns `names`.

        `iteration` evaluates the body, and gives the condition for going on. An `endless` loop has
        no way out but its exits. `memo` holds the loop's results from when a loop around it was
        last evaluated, for the sake of their kinds, and gets the new ones.
        """
        scalars, location, pools = self.scalars, self.builder.location, Pools(self.scalars)
        opened, closed = partial(references.opened, scalars), partial(references.closed, scalars)
        before = {name: references.with_large_in_memory(scalars, self.get(name)) for name in names}
        first = {name: opened(value) for name, value in before.items()}
        guesses = {name: kinds_of(self.scalars, value) for name, value in first.items()}
        for name in first.keys() & memo.keys():
            wider = widened(self.scalars, guesses[name], first[name], memo[name])
            if wider is not None and not isinstance(wider, Unusable):
                guesses[name] = wider
        arguments: list[Var] = []

        def argument(kind: object) -> object:
            if not isinstance(kind, NumberKind):
                return kind
            arguments.append(self.builder.variable(kind.type))
            return Num(arguments[-1], kind)

        def one_iteration() -> Value:
            arguments[:] = [self.builder.variable(Type.I64)]
            scalars.heap.sizes.limits[arguments[0]] = limit
            for name, guess in guesses.items():
                self.assign(name, closed(map_leaves(argument, guess)))
            pools.begin_iteration()
            again = iteration(Num(arguments[0], INT))
            if scalars.heap.buffers and self.alive != FALSE:
                ends = {n: references.like(scalars, self.get(n), before[n]) for n in before}
                for name, value in pools.kept(ends, self.alive).items():
                    self.assign(name, value)
            return again

        # A type can only widen, so this settles within a few rounds.
        while True:
            path = self._follow(one_iteration)
            last = dict.fromkeys(first, UNREACHED) if path.alive == FALSE else path.assigned
            starts = {n: references.like(scalars, before[n], last[n]) for n in before}
            if changed := [name for name in before if starts[name] is not before[name]]:
                for name in changed:
                    before[name], first[name] = starts[name], opened(starts[name])
                    guesses[name] = kinds_of(scalars, first[name])
                continue
            last = {name: opened(last[name]) for name in first}
            better = {n: widened(self.scalars, guesses[n], first[n], last[n]) for n in first}
            if all(guess is None for guess in better.values()):
                break
            guesses.update({name: guess for name, guess in better.items() if guess is not None})

        if isinstance(limit, Const) and any(
            references.resized(first[n], guesses[n]) for n in first
        ):
            scalars.prefer_unrolling(SMALL)  # then the length is known afterwards

        self.builder.location = location
        pools.declare()
        carrier = LoopCarrier(self.scalars, path.block)
        runs = isinstance(limit, Const) and limit.value > 0
        for name, guess in guesses.items():
            if not isinstance(guess, Unusable):
                result = carrier.carry(guess, first[name], last[name])
                self.assign(name, closed(result))
                if self.get(name) is result:  # the next evaluation has other buffers
                    memo[name] = result
        for name, guess in guesses.items():
            if isinstance(guess, Unusable) and last[name] is not UNREACHED:
                self.assign(
                    name, closed(carrier.export(last[name])) if runs else _if_never_run(guess)
                )
        exits = {
            label: (
                carrier.carry(BOOL, False, Num(taken)),
                closed(carrier.export(opened(dict(variables)))),
            )
            for label, (taken, variables) in path.exits.items()
        }
        assert isinstance(path.value, Var | Const)
        carrier.finish(limit, arguments, path.value)

        for label, (taken, variables) in exits.items():
            self.exits[label] = Exit(self.scalars.truth(taken), variables)
            self.alive = self.builder.op("and", self.alive, self.builder.op("not", taken.value))
        if endless and exits:
            self.alive = FALSE


def _if_never_run(guess: Unusable) -> Unusable:
    if guess is not UNASSIGNED:
        return guess
    return Unusable("has no value if the loop never runs; give it one before the loop")
