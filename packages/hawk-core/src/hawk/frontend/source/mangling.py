"""Spells private names as Python's compiler does: in `class A`, `__k` means `_A__k`."""

import ast
import re

_PRIVATE = re.compile(r"\b__\w*\b(?<!__)")
_NAME_FIELDS = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.FunctionDef: "name"}


def parse_mangled(text: str) -> ast.Module:
    """The syntax tree of `text`, with its private names renamed."""
    tree = ast.parse(text)
    if not _PRIVATE.search(text):
        return tree
    pending: list[tuple[ast.AST, str]] = [(tree, "")]
    while pending:
        node, owner = pending.pop()
        field = _NAME_FIELDS.get(type(node))
        if owner and field and _PRIVATE.fullmatch(name := getattr(node, field)):
            setattr(node, field, f"_{owner}{name}")
        if isinstance(node, ast.ClassDef):
            pending += [(part, node.name.lstrip("_")) for part in node.body]
            pending += [(part, owner) for part in (*node.bases, *node.decorator_list)]
        else:
            pending += [(part, owner) for part in ast.iter_child_nodes(node)]
    return tree
