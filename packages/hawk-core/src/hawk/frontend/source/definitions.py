"""Finds the syntax tree of a function, and makes sure that it is the one that Python loaded."""

import __future__

import ast
import bisect
import contextlib
import dis
import functools
import linecache
import re
import sys
import warnings
import weakref
import zlib
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import cast

from hawk.frontend.refusal import Refusal
from hawk.frontend.source.interactive import interactive_texts

FunctionNode = ast.FunctionDef | ast.Lambda
_SILENCE = "ignore", None, Warning, None, 0
_PRIVATE = re.compile(r"\b__\w*\b(?<!__)")
_NAME_FIELDS = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg"}
_NAME_FIELDS |= dict.fromkeys((ast.FunctionDef, ast.MatchAs, ast.MatchStar), "name")


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Silences the warnings of compiling a text, which Python gave when it loaded that."""
    # Two threads in `catch_warnings` would restore each other's filters, and silence all for good.
    filters = cast(list[object], warnings.filters)
    filters.insert(0, _SILENCE)
    try:
        yield
    finally:
        filters.remove(_SILENCE)


class Source:
    """The text of a file, a notebook's cell or a command line."""

    def __init__(self, file: str, text: str, flags: int) -> None:
        self.file = file
        self.lines = text.split("\n")
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        with _silenced():
            self.tree = parse_mangled(text)
            self.code: CodeType = compile(text, file, "exec", flags, dont_inherit=True)
        self._starting: dict[int, list[CodeType]] = {}
        for code in _functions_in(self.code):
            self._starting.setdefault(code.co_firstlineno, []).append(code)

    def line(self, number: int) -> str:
        return self.lines[number - 1].strip()

    def names_around(self, code: CodeType) -> set[str]:
        """The locals of the functions that enclose a definition."""
        return {
            name
            for outer in _functions_in(self.code)
            if any(_same(code, inner) for inner in _functions_in(outer))
            for name in outer.co_varnames + outer.co_cellvars
        }

    def find(self, code: CodeType) -> FunctionNode | None:
        """The definition that compiles to `code`."""
        twins = [twin for twin in self._starting.get(code.co_firstlineno, ()) if _same(code, twin)]
        if not twins:
            return None
        code = twins[twins.index(code) if code in twins else 0]  # with the columns of this text
        nodes = [
            node
            for node in _definitions_at(self.tree, code.co_firstlineno)
            if getattr(node, "name", "<lambda>").endswith(code.co_name)  # it may be mangled
        ]
        if len(nodes) > 1:  # lambdas on one line: the innermost that spans all the instructions
            nodes = [node for node in nodes if _spans(node, code)]
            nodes.sort(key=lambda node: -node.col_offset)
        return nodes[0] if nodes else None


def definition_of(function: FunctionType) -> tuple[Source, FunctionNode]:
    """The text and the syntax tree of a function. A text that has changed is refused."""
    code = function.__code__
    file, name = code.co_filename, function.__qualname__
    flags = code.co_flags & __future__.annotations.compiler_flag
    for text in _texts(function):
        source = _source(file, text, flags)
        if source and (node := source.find(code)):
            return source, node
    with _silenced():
        for text in interactive_texts(function):
            source = _source(file, text, flags)
            if source and (node := source.find(code)):
                return source, node
    if file != "<string>" and any(_texts(function)):
        raise Refusal(
            f"the source of {name!r} in {file} is not what Python loaded; "
            "if you edited the file, reload its module or restart Python"
        )
    raise Refusal(
        f"Python kept no source for {name!r}, as with exec and piped input; put it in a file",
        for_kernels=", or pass its text: hawk.kernel(source_text), helpers included",
    )


class _FileName(str):
    """A registered text's name. Code and IR hold it, so it lives while the text may be shown."""


_registered: weakref.WeakValueDictionary[str, _FileName] = weakref.WeakValueDictionary()


def register(text: str) -> str:
    """A file name under which `text` can be found again, by us and by tracebacks."""
    # Named by its content, so that a kernel from another process never shows some other text.
    file = f"<kernel text {zlib.crc32(text.encode(errors='replace')):08x}>"
    if (name := _registered.get(file)) is None:
        name = _registered[file] = _FileName(file)
        weakref.finalize(name, _forget, file).atexit = False
    linecache.cache[file] = len(text), None, [f"{line}\n" for line in text.split("\n")], file
    return name


def _forget(file: str) -> None:
    if file not in _registered:
        linecache.cache.pop(file, None)


def _texts(function: FunctionType) -> Iterator[str]:
    """Each text that may hold the function."""
    code = function.__code__
    yield "".join(linecache.getlines(code.co_filename, function.__globals__))
    linecache.checkcache(code.co_filename)
    yield "".join(linecache.getlines(code.co_filename, function.__globals__))
    if interactive := getattr(linecache, "_getlines_from_code", None):  # the prompt, from 3.13
        yield "".join(interactive(code))
    if code.co_filename.startswith("<lambdifygenerated"):
        # SymPy's entry in linecache does not follow a pickle to another process. Its help does.
        source = (function.__doc__ or "").rpartition("Source code:\n\n")[2]
        yield source.partition("\n\nImported modules:")[0]
    if code.co_filename == "<string>" and sys.argv and sys.argv[0] == "-c":
        command = sys.orig_argv[-len(sys.argv)]
        yield command
        yield command.partition("c")[2]  # joined to its flag, as in -c"..."


@functools.lru_cache(maxsize=32)
def _source(file: str, text: str, flags: int) -> Source | None:
    try:
        return Source(file, text, flags)
    except (SyntaxError, ValueError):
        return None


def _functions_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _functions_in(constant)


def _same(loaded: CodeType, compiled: CodeType) -> bool:
    """Whether loaded code is what a text has compiled to."""
    if (loaded.co_name, loaded.co_firstlineno) != (compiled.co_name, compiled.co_firstlineno):
        return False
    if loaded == compiled:
        return True
    # pytest rewrites asserts, so that nothing is left to compare.
    codes = [loaded, *_functions_in(loaded)]
    rewritten = any(name.startswith("@py") for code in codes for name in code.co_names)
    return rewritten or _outline(loaded) == _outline(compiled)


def _outline(code: CodeType) -> list[object]:
    """The instructions, less what depends on how the text around the function was compiled."""
    steps: list[dis.Instruction] = []
    places = {}
    for step in dis.get_instructions(code):
        places[step.offset] = len(steps)
        if step.opname not in ("PUSH_NULL", "EXTENDED_ARG"):
            steps.append(step)
    counts = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount
    outline: list[object] = [counts, code.co_varnames]
    for step in steps:
        if isinstance(step.argval, CodeType):
            outline.append(_outline(step.argval))
        else:
            operand = places[step.argval] if step.opcode in dis.hasjrel else step.argval
            outline.append((step.opname.replace("METHOD", "ATTR"), repr(operand)))
    return outline


def _definitions_at(tree: ast.Module, line: int) -> Iterator[FunctionNode]:
    """The functions and lambdas that start on a line, decorators included."""
    start = bisect.bisect_left(tree.body, line, key=lambda node: node.end_lineno or 0)
    end = bisect.bisect_right(tree.body, line, key=lambda node: node.lineno)
    pending: list[ast.AST] = [*tree.body[start : end + 1]]  # a decorator stands above its def
    while pending:
        node = pending.pop()
        starts = [node, *getattr(node, "decorator_list", ())]
        first = min(getattr(start, "lineno", line) for start in starts)
        if first <= line <= getattr(node, "end_lineno", line):
            pending.extend(ast.iter_child_nodes(node))
            if isinstance(node, FunctionNode) and first == line:
                yield node


def _spans(node: FunctionNode, code: CodeType) -> bool:
    """Whether a definition's text covers all the instructions of `code`."""
    body = node.body if isinstance(node, ast.Lambda) else node
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    places = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    if not places and isinstance(node, ast.Lambda):  # as in 3.12, where it returns a constant
        alone = compile(ast.Expression(node), code.co_filename, "eval", dont_inherit=True)
        return any(_outline(other) == _outline(code) for other in _functions_in(alone))
    return all(start <= first and last <= end for first, last in places)


def parse_mangled(text: str) -> ast.Module:
    """The syntax tree of `text`, with its private names renamed."""
    tree = ast.parse(text)
    if not _PRIVATE.search(text):
        return tree
    pending: list[tuple[ast.AST, str]] = [(tree, "")]
    while pending:
        node, owner = pending.pop()
        field = _NAME_FIELDS.get(type(node))
        if owner and field and _PRIVATE.fullmatch(name := getattr(node, field) or ""):
            setattr(node, field, f"_{owner}{name}")
        if isinstance(node, ast.ClassDef):
            pending += [(part, node.name.lstrip("_")) for part in node.body]
            pending += [(part, owner) for part in (*node.bases, *node.decorator_list)]
        else:
            pending += [(part, owner) for part in ast.iter_child_nodes(node)]
    return tree
