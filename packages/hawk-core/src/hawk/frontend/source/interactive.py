"""Recovers what was typed where Python keeps no source: at the prompt, or under IPython's magics.

These texts are guesses, newest first. `definitions` takes one only if it compiles to the function.
"""

import ast
import sys
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

_LONGEST_STATEMENT = 1000  # lines


def interactive_texts(function: FunctionType) -> Iterator[str]:
    """Each text from the session's history that may define `function`."""
    code, names = function.__code__, function.__globals__
    if code.co_filename == "<stdin>" and (readline := sys.modules.get("readline")):
        numbers = range(1, readline.get_current_history_length() + 1)
        yield from _at_the_prompt([readline.get_history_item(i) or "" for i in numbers], code)
    elif code.co_filename.startswith("<") and callable(get_shell := names.get("get_ipython")):
        shell = get_shell()  # None in a script that imports the function
        if getattr(shell, "history_manager", None):
            yield from _under_magics(shell, code)


def _keyword(code: CodeType) -> str:
    """A word that the definition must hold."""
    return code.co_name.strip("<>")


def _at_the_prompt(lines: Sequence[str], code: CodeType) -> Iterator[str]:
    """The statements in readline's history that may define `code`. Each starts at line 1."""
    for first in reversed(range(code.co_firstlineno - 1, len(lines))):
        if _keyword(code) in lines[first] or lines[first].lstrip().startswith("@"):
            start = first - code.co_firstlineno + 1
            if text := _statement(lines[start : start + _LONGEST_STATEMENT], code.co_firstlineno):
                yield text


def _statement(lines: Sequence[str], least: int) -> str | None:
    """The first whole statement of `least` lines or more, if there is one."""
    for end in range(least, len(lines) + 1):
        if end < len(lines) and lines[end].startswith((" ", "\t", "#")):
            continue
        text = "\n".join(lines[:end]) + "\n"
        try:
            ast.parse(text)
            return text
        except SyntaxError as error:
            is_open = "never closed" in error.msg or "triple" in error.msg
            if not is_open and (error.lineno or 0) < end:
                break
        except ValueError:  # a history from earlier runs may hold bytes of another encoding
            break
    return None


def _under_magics(shell: Any, code: CodeType) -> Iterator[str]:
    """The code given to magics. A cell's history has `%time x` as a call with the string "x"."""
    for cell in reversed(shell.history_manager.input_hist_parsed):
        if "_magic(" not in cell or _keyword(code) not in cell:
            continue
        try:
            nodes = ast.walk(ast.parse(cell))
        except SyntaxError:
            continue
        for text in (node.value for node in nodes if isinstance(node, ast.Constant)):
            while isinstance(text, str) and _keyword(code) in text:
                yield shell.transform_cell(text)
                # Options come first on a line, as in `%timeit -n 10 x`.
                text = "" if "\n" in text else text.partition(" ")[2]
