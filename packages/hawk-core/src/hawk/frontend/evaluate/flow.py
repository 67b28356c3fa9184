"""Turns branches, loops and early exits into nested regions.

`break`, `continue` and `return` are exits. A path that takes one leaves a flag and a copy of the
variables that its target will need. What follows runs under `if alive`, one stretch after another
rather than nested, and the target picks each variable from whichever way the sample came.

A path that raises takes nothing along. Its sample has a fault, so no value of it matters again.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from hawk.frontend.evaluate import references, unbound
from hawk.frontend.evaluate.joins import UNREACHED, Joiner, LoopCarrier, kinds_of, widened
from hawk.frontend.evaluate.references import Pools
from hawk.frontend.refusal import Refusal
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


class Raised(Refusal):
    """Unwinds the evaluator from a `raise` to the branch or the loop whose `block` it ends.

    In any other block, as in that of a derivative, a result is needed, so there it is a refusal.
    """

    def __init__(self, block: Block) -> None:
        super().__init__("this raises on every path, so it has no derivative; let some path return")
        self.block = block


class _Path(NamedTuple):
    """How one side of a branch ended."""

    block: Block
    value: object
    alive: Value
    exits: dict[object, Exit]
    assigned: dict[str, object]

    @property
    def has_raised(self) -> bool:
        return self.alive == FALSE and not self.exits


class Flow:
    """The variables of one call of a function, and the paths through it.

    A statement starts with `alive` true and no exits pending; `guarded` sees to that.
    """

    def __init__(self, scalars: Scalars, variables: dict[str, object], function: Hashable) -> None:
        self.scalars, self.builder = scalars, scalars.builder
        self.variables = variables
        self.alive: Value = TRUE
        self.exits: dict[object, Exit] = {}
        self._overwritten: dict[str, object] = {}
        self._unbound = unbound.Unbound(scalars, function, variables)

    def get(self, name: str) -> object:
        return self.variables.get(name, UNASSIGNED)

    def assign(self, name: str, value: object) -> None:
        self._overwritten.setdefault(name, self.get(name))
        self.variables[name] = value

    def note_bound(self, name: str) -> None:
        """Notes that the user's code has given a name a value."""
        if flag := self._unbound.flags.get(name):
            self.assign(flag, True)

    def exit(self, label: object, names: Iterable[str]) -> None:
        """Leaves for `label`, taking the variables `names` along."""
        names = self._unbound.with_flags(names)
        self.exits[label] = Exit(TRUE, {name: self.get(name) for name in names})
        self.alive = FALSE

    def rejoin(self, label: object) -> None:
        """Joins the paths that left for `label` to those that got here directly."""
        if label not in self.exits:
            return
        taken, variables = self.exits.pop(label)
        joiner = Joiner(self.scalars, Block(), Block())
        for name, value in variables.items():
            if self.alive != FALSE:
                value = self._join(joiner, name, value, self.get(name))
            self.assign(name, value)
        joiner.finish(taken)
        self.alive = self.builder.op("or", self.alive, taken) if self.exits else TRUE

    def _join(self, joiner: Joiner, name: str, a: object, b: object) -> object:
        return joiner.join(*self._unbound.joinable(name, a, b))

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

        if all(path.has_raised for path in paths):
            joiner.finish(condition, rare)
            raise Raised(self.builder.block)

        def reached(*values: object) -> list[object]:
            sides = zip(paths, values, strict=True)
            return [UNREACHED if path.alive == FALSE else x for path, x in sides]

        def flag(a: Value, b: Value) -> object:
            # A sample with a fault may go the way of the others, so that no guard is needed.
            a = b if paths[0].has_raised and isinstance(b, Const) else a
            b = a if paths[1].has_raised and isinstance(a, Const) else b
            return joiner.join(self.scalars.flag(a), self.scalars.flag(b))

        value = joiner.join(*reached(paths[0].value, paths[1].value))
        alive = flag(paths[0].alive, paths[1].alive)
        for name in paths[0].assigned | paths[1].assigned:
            ends = reached(*(path.assigned.get(name, self.get(name)) for path in paths))
            self.assign(name, self._join(joiner, name, *ends))
        exits = {}
        for label, (_, names) in (paths[0].exits | paths[1].exits).items():
            a, b = (path.exits.get(label, Exit(FALSE, {})) for path in paths)
            taken = flag(a.taken, b.taken)
            sides = (
                (n, a.variables.get(n, UNREACHED), b.variables.get(n, UNREACHED)) for n in names
            )
            exits[label] = taken, [self._join(joiner, *side) for side in sides], names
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
        block = Block()
        try:
            with self.builder.inside(block):
                value = work()
            assigned = {name: self.get(name) for name in self._overwritten}
            return _Path(block, value, self.alive, self.exits, assigned)
        except Raised as raised:
            if raised.block is not block:
                raise
            return _Path(block, FALSE, FALSE, {}, {})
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
        names = self._unbound.with_flags(names)
        before = {name: references.with_large_in_memory(scalars, self.get(name)) for name in names}
        first = {name: opened(value) for name, value in before.items()}
        guesses = {name: kinds_of(self.scalars, value) for name, value in first.items()}
        for name in first.keys() & memo.keys():
            wider = widened(self.scalars, guesses[name], first[name], memo[name])
            if wider is not None and not isinstance(wider, Unusable):
                guesses[name] = wider
        arguments: list[Var] = []
        remade: set[str] = set()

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
            if self.alive != FALSE:
                ends = {n: references.like(scalars, self.get(n), before[n]) for n in before}
                for name, value in pools.kept(ends, self.alive).items():
                    self.assign(name, value)
            return again

        # A type can only widen, so this settles within a few rounds.
        while True:
            path = self._follow(one_iteration)
            last = dict.fromkeys(first, UNREACHED) if path.alive == FALSE else path.assigned
            starts = {n: references.like(scalars, before[n], last[n]) for n in before}
            starts |= self._unbound.starts(before, last, remade)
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
            if isinstance(guess, Unusable):
                if (runs or name in remade) and last[name] is not UNREACHED:
                    self.assign(name, closed(carrier.export(last[name])))
                else:
                    self.assign(name, self._unbound.if_never_run(name, guess, last[name]))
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
