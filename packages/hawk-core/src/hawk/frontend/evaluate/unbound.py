"""Variables that have a value only if some loop has run, as its own variable has after it.

Few kernels read one, so at first such a variable is unusable. Reading it asks for another
translation, as a write to an array does. In that one it has a flag, which is a hidden variable that
says whether it is bound. Paths join the two like any others, and a read checks the flag.
"""

from collections.abc import Hashable, Iterable, Mapping

from hawk.frontend.evaluate.joins import UNREACHED
from hawk.frontend.values.buffers import Origin
from hawk.frontend.values.model import UNASSIGNED, Num, Unusable
from hawk.frontend.values.objects import is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import leaves, map_leaves
from hawk.ir import Const
from hawk.ir.faults import kind_of

_REMEDY = "give it one before the loop"
_NOTHING = UNASSIGNED, UNREACHED


def _flag_of(name: str) -> str:
    return f"whether {name} is bound"


def require_bound(scalars: Scalars, variables: Mapping[str, object], name: str) -> None:
    """Makes a sample that reads a variable fault, unless its path has assigned that."""
    if scalars.heap.in_memory and (is_bound := variables.get(_flag_of(name))) is not None:
        message = f"{name!r} has no value, since the loop that assigns it did not; {_REMEDY}"
        scalars.check(is_bound, kind_of(UnboundLocalError), message)


class Unbound:
    """The variables of one function that have `flags`, which it adds to the `variables`."""

    def __init__(self, scalars: Scalars, function: Hashable, variables: dict[str, object]) -> None:
        self._function, asked = function, scalars.heap.in_memory
        self.flags = {name: _flag_of(name) for name in variables if (function, name) in asked}
        variables.update(dict.fromkeys(self.flags.values(), False))

    def with_flags(self, names: Iterable[str]) -> list[str]:
        """The names, and the flags that must go wherever they do."""
        names = [*names]
        return names + [self.flags[name] for name in names if name in self.flags]

    def joinable(self, name: str, a: object, b: object) -> tuple[object, object]:
        """What to join for a variable of two paths. With a flag, one of them may lack it."""
        if (a is UNASSIGNED) == (b is UNASSIGNED) or a is UNREACHED or b is UNREACHED:
            return a, b
        other = b if a is UNASSIGNED else a
        if name in self.flags or (isinstance(other, Unusable) and other.origins):
            return (UNREACHED, b) if a is UNASSIGNED else (a, UNREACHED)
        return a, b

    def starts(
        self, before: Mapping[str, object], last: Mapping[str, object], remade: set[str]
    ) -> dict[str, object]:
        """What a loop starts with for the variables that its body is the first to assign.

        Numbers start as zeros, so that an iteration can leave them as the one before did. Anything
        else must be made again by every iteration, and its name is added to `remade`.
        """
        found: dict[str, object] = {}
        for name in self.flags.keys() & before.keys():
            if before[name] is UNASSIGNED and not any(last[name] is x for x in _NOTHING):
                if all(map(is_scalar, leaves(last[name]))):
                    found[name] = map_leaves(_zero, last[name])
                else:
                    found[name] = Unusable(f"may have no value here; {_REMEDY}")
                    remade.add(name)
        return found

    def if_never_run(self, name: str, first: Unusable, last: object) -> Unusable:
        """What a variable holds after a loop that may not run, and that it entered unusable."""
        if first is not UNASSIGNED or name in self.flags:
            return first
        would_flag_help = not isinstance(last, Unusable) or last.origins
        origins = frozenset({Origin((self._function, name))} if would_flag_help else ())
        return Unusable(f"has no value if the loop never runs; {_REMEDY}", origins)


def _zero(number: object) -> object:
    return Num(Const(number.kind.type), number.kind) if isinstance(number, Num) else number
