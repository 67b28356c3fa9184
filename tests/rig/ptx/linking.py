"""A kernel as flat code: calls inlined, scopes dissolved, and a guard only ever on a branch."""

import itertools
import re
from collections import ChainMap
from dataclasses import replace

import numpy as np

from rig.ptx.errors import Unsupported
from rig.ptx.syntax import (
    BranchTargets,
    Function,
    Instruction,
    Label,
    Module,
    Registers,
    Statement,
    Variable,
    items,
)

SET_CONDITIONAL = "cudaGraphSetConditional"

_NAME = re.compile(r"(?<![\w.])[%$A-Za-z_][\w$.]*")


class Flat:
    """Each declared name gets a suffix that is its scope's alone."""

    def __init__(self, module: Module, kernel: Function) -> None:
        self.code: list[Instruction | Label] = []
        self.registers: dict[str, np.dtype] = {}
        self.variables: list[Variable] = []
        self._module = module
        self._serials = itertools.count()
        self._callers = [kernel.name]
        self._scope(kernel.body, ChainMap(), Instruction("exit"))
        self.code.append(Instruction("exit"))

    def _scope(self, body: list[Statement], outer: ChainMap, leave: Instruction) -> None:
        names, suffix = outer.new_child(), f"'{next(self._serials)}"
        for statement in body:
            if not isinstance(statement, Instruction | list):
                names[statement.name] = statement, suffix
        for statement in body:
            match statement:
                case list():
                    self._scope(statement, names, leave)
                case Label(name):
                    self.code.append(Label(name + suffix))
                case Variable(name=name):
                    self.variables.append(replace(statement, name=name + suffix))
                case Instruction():
                    self._instruction(statement, names, leave)

    def _rename(self, text: str, names: ChainMap) -> str:
        def rename(found: re.Match[str]) -> str:
            name = found[0]
            match names.get(name) or names.get(name.rstrip("0123456789")):
                case str(argument):
                    return argument
                case BranchTargets(labels=labels), _:
                    return self._rename(",".join(labels), names)
                case Registers(type=type), suffix:
                    self.registers[name + suffix] = type
                    return name + suffix
                case _, suffix if name in names:
                    return name + suffix
            return name

        return _NAME.sub(rename, text)

    def _instruction(self, written: Instruction, names: ChainMap, leave: Instruction) -> None:
        opcode = written.opcode.removesuffix(".uni")
        operands = tuple(self._rename(operand, names) for operand in written.operands)
        guard = written.guard and self._rename(written.guard, names)
        if guard and opcode != "bra":
            past = f"past'{next(self._serials)}"
            opposite = guard[1:] if guard[0] == "!" else f"!{guard}"
            self.code.append(Instruction("bra", (past,), opposite))
            self._instruction(replace(written, guard=None), names, leave)
            self.code.append(Label(past))
        elif opcode == "call":
            self._call(*(operands if operands[0][0] == "(" else ("()", *operands)))
        else:
            self.code.append(leave if opcode == "ret" else Instruction(opcode, operands, guard))

    def _call(self, results: str, name: str, arguments: str = "()") -> None:
        if name == SET_CONDITIONAL:
            self.code.append(Instruction(name, tuple(f"[{item}]" for item in items(arguments))))
            return
        callee = self._module.functions.get(name)
        if callee is None or callee.body is None:
            raise Unsupported(f"Unresolved extern function '{name}'")
        if name in self._callers:
            raise Unsupported(f"'{name}' is recursive")
        formal = [variable.name for variable in callee.results + callee.parameters]
        names = ChainMap(dict(zip(formal, items(results) + items(arguments), strict=True)))
        after = f"return'{next(self._serials)}"
        self._callers.append(name)
        self._scope(callee.body, names, Instruction("bra", (after,)))
        self._callers.pop()
        self.code.append(Label(after))
