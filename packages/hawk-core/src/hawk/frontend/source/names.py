"""Finds from the syntax alone which names are bound, and which cannot be read again."""

import ast
import functools
from collections import Counter
from collections.abc import Iterable

from hawk.frontend.source.definitions import FunctionNode

# Carrying this many variables costs less than finding out which of them are needed.
_FEW_NAMES = 4


def assigned_names(nodes: Iterable[ast.AST], *, items: bool = False) -> list[str]:
    """The names that `nodes` bind. With `items`, also those of which they assign an item."""
    names, pending = [], list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store):
                names.append(node.id)
        elif isinstance(node, ast.FunctionDef):
            names.append(node.name)
        elif isinstance(node, ast.MatchAs | ast.MatchStar) and node.name:
            names.append(node.name)
            pending.extend(ast.iter_child_nodes(node))
        elif isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, ast.Lambda):
            pending.extend(ast.iter_child_nodes(node))
            is_item = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
            if items and is_item and isinstance(base := base_of(node), ast.Name):
                names.append(base.id)
    return list(dict.fromkeys(reversed(names)))


def base_of(target: ast.AST) -> ast.AST:
    """What a target indexes, as `a` for `a[i][j]`."""
    return base_of(target.value) if isinstance(target, ast.Subscript) else target


def indexed_names(loop: ast.AST) -> list[str]:
    """The names that a loop subscripts with something other than literals."""
    subscripts = (node for node in ast.walk(loop) if isinstance(node, ast.Subscript))
    bases = (base_of(node) for node in subscripts if _mentions(node.slice))
    return list(dict.fromkeys(base.id for base in bases if isinstance(base, ast.Name)))


def _mentions(node: ast.AST) -> Counter[str]:
    return Counter(part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def _changes_only(node: ast.Assign | ast.AugAssign, name: str) -> bool:
    """Whether all that a statement reads goes into one name. A call of more may write elsewhere."""
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    is_change = isinstance(node, ast.AugAssign) or isinstance(targets[0], ast.Subscript)
    calls = (part for part in ast.walk(node) if isinstance(part, ast.Call))
    return (
        is_change
        and all(getattr(base_of(target), "id", "") == name for target in targets)
        and not any(len(call.args) > 1 or call.keywords for call in calls)
        and not any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))
    )


def _captured_in(function: FunctionNode) -> list[str]:
    """The names that the inner functions of `function` mention, and so may read at any time."""
    inner = (f for f in ast.walk(function) if f is not function and isinstance(f, FunctionNode))
    return list(dict.fromkeys(name for part in inner for name in _mentions(part)))


class Usage:
    """How one function uses its names."""

    def __init__(self, function: FunctionNode) -> None:
        self._function = function
        self._assigned: dict[ast.AST, list[str]] = {}
        # Not cached_property: in Python 3.11 it has a lock, which a fork could inherit held.
        self._everywhere = functools.cache(lambda: _mentions(function))
        self.captured = functools.cache(lambda: _captured_in(function))

    def carried_by(self, loop: ast.For | ast.While) -> list[str]:
        """The names that a loop changes, and that a later iteration or later code may read."""
        if loop not in self._assigned:
            names = assigned_names([loop], items=True)
            unneeded = self._temporaries(loop) if len(names) > _FEW_NAMES else set()
            self._assigned[loop] = [name for name in names if name not in unneeded]
        return self._assigned[loop]

    def is_read_after(self, use: ast.Name) -> bool:
        """Whether a name may be read after this mention: further on, or in a loop around it."""
        nodes = [*ast.walk(self._function)]
        loops = (n for n in nodes if isinstance(n, ast.For | ast.While) and use in ast.walk(n))
        start = min((node.lineno, node.col_offset) for node in (use, *loops))
        assigned = {base_of(n) for n in nodes if isinstance(getattr(n, "ctx", None), ast.Store)}
        for node in (n for n in nodes if isinstance(n, ast.Assign | ast.AugAssign)):
            if _changes_only(node, use.id):
                assigned |= {*ast.walk(node)}
        return use.id in self.captured() or any(
            isinstance(node, ast.Name)
            and node.id == use.id
            and node not in assigned
            and (node.lineno, node.col_offset) > start
            for node in nodes
        )

    def _temporaries(self, loop: ast.For | ast.While) -> set[str]:
        """Names that each iteration assigns before it reads them, and that nothing else mentions.

        If every `break` took these along, a long body would cost the square of its length.
        """
        seen, fresh = Counter[str](), set()
        for statement in loop.body:
            here = _mentions(statement)
            if isinstance(statement, ast.Assign):
                bound = assigned_names(statement.targets)
                fresh |= {name for name in bound if here[name] == 1 and name not in seen}
            seen.update(here)
        private = {name for name in fresh if seen[name] == self._everywhere()[name]}
        # A Mutable is stored at the end, though nothing mentions it there.
        parameters = [arg.arg for arg in ast.walk(self._function.args) if isinstance(arg, ast.arg)]
        return private.difference(self.captured(), parameters)
