"""Makes a function of a kernel that is given as text, where Python keeps no source."""

import ast
import textwrap
import traceback
from typing import Any

import hawk.math
from hawk.errors import BadType, CompileError
from hawk.frontend.source.definitions import register


def last_function(text: str, names: dict[str, Any]) -> Any:
    """Runs the text, and gives the last function that it defines.

    It sees `names`, and the public names of `hawk` and `hawk.math` but for the lazy `load`.
    """
    text = textwrap.dedent(text.replace("\r\n", "\n").replace("\r", "\n"))
    file = register(text)
    try:
        functions = [n for n in ast.parse(text, file).body if isinstance(n, ast.FunctionDef)]
        code = compile(text, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = (error.text or "").strip()
        raise CompileError(
            f"{file}:{error.lineno or 1}: {error.msg}; mend the text\n    {line}"
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise CompileError(
            f"{file}:1: Python cannot compile this text: {error!r}; mend it"
        ) from None
    if not functions:
        raise CompileError(f"{file}:1: the text defines no function; end it with the kernel's def")
    public = {*hawk.__all__, *hawk.math.__all__}
    known = {name: item for name, item in (vars(hawk) | vars(hawk.math)).items() if name in public}
    # The text's functions are the user's, even if a library such as cProfile is the caller.
    namespace = {"hawk": hawk, **known, **names, "__name__": "__main__"}
    try:
        exec(code, namespace)
    except CompileError:
        raise
    except Exception as error:
        *_, place = (at for at in traceback.extract_tb(error.__traceback__) if at.filename == file)
        remedy = "; define or import it in the text" if isinstance(error, NameError) else ""
        problem = (
            error if isinstance(error, BadType) else f"{type(error).__name__}: {error}{remedy}"
        )
        raise CompileError(f"{file}:{place.lineno}: {problem}\n    {place.line}") from error
    return namespace.get(functions[-1].name)
