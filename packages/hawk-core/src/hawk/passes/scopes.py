"""Gives scratch arrays their scopes, each of which begins at a `scratch_new`."""

import itertools
from collections.abc import Collection
from dataclasses import replace

from hawk.ir import If, Loop, Op, Program, Region, Scratch, Statement
from hawk.ir.lifetimes import lives_in
from hawk.ir.nodes import ops_named


def with_scopes(program: Program, arrays: Collection[Scratch]) -> Program:
    """Begins the life of each array in the innermost region that holds all its accesses.

    The caller promises that no item is handed from one run of that region to the next.
    """
    if not arrays:
        return program
    body, _ = _Scoper(program.body, arrays).region(program.body)
    return replace(program, body=body)


class _Scoper:
    """Walks a program in order, and counts the accesses that each array has `left`."""

    def __init__(self, body: Region, arrays: Collection[Scratch]) -> None:
        self.unseen = set(arrays)
        self.left = dict.fromkeys(arrays, 0)
        for op in ops_named(body, "scratch_load", "scratch_store"):
            if isinstance(op.attribute, Scratch) and op.attribute in self.left:
                self.left[op.attribute] += 1

    def region(self, region: Region) -> tuple[Region, list[Scratch]]:
        """Gives a region with its scopes, and the arrays that it first uses and that outlast it."""
        scoped = [self.statement(statement) for statement in region.statements]
        statements: list[Statement] = []
        outlasting = []
        for statement, arrays in scoped:
            for array in arrays:
                if self.left[array]:
                    outlasting.append(array)
                else:
                    statements.append(Op("scratch_new", (), (), array, statement.location))
            statements.append(statement)
        return Region(tuple(statements), region.yields), outlasting

    def statement(self, statement: Statement) -> tuple[Statement, list[Scratch]]:
        """Gives a statement with its scopes, and the arrays that must begin before it."""
        if isinstance(statement, Op):
            array = statement.attribute
            if not isinstance(array, Scratch) or array not in self.left:
                return statement, []
            if statement.name == "scratch_new":
                return statement, []
            self.left[array] -= 1
            begun = [array] if array in self.unseen else []
            self.unseen.discard(array)
            return statement, begun
        if isinstance(statement, If):
            then, first = self.region(statement.then)
            otherwise, second = self.region(statement.otherwise)
            return statement._replace(then=then, otherwise=otherwise), first + second
        body, begun = self.region(statement.body)
        return statement._replace(body=body), begun


def separate_scopes(program: Program) -> Program:
    """Gives each life an array of its own, with at most one `scratch_new`, which scopes it all."""
    if not any(ops_named(program.body, "scratch_new")):
        return program
    arrays: dict[int | None, Scratch] = {}
    for k, life in enumerate(lives_in(program.body)):
        if life.array.slot is None:
            array = life.array._replace(name=f"{life.array.name}.{k}")
            arrays |= dict.fromkeys([life.scope, *life.accesses], array)
    numbers = itertools.count()

    def separated(region: Region) -> Region:
        statements: list[Statement] = []
        for statement, number in zip(region.statements, numbers, strict=False):
            if isinstance(statement, If):
                then, otherwise = separated(statement.then), separated(statement.otherwise)
                statements.append(statement._replace(then=then, otherwise=otherwise))
            elif isinstance(statement, Loop):
                statements.append(statement._replace(body=separated(statement.body)))
            elif number in arrays:
                statements.append(statement._replace(attribute=arrays[number]))
            elif statement.name != "scratch_new":
                statements.append(statement)
        return Region(tuple(statements), region.yields)

    return replace(program, body=separated(program.body))
