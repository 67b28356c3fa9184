"""Strings that hold run-time numbers, for `print`."""

from collections.abc import Sequence

from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values.cells import unboxed
from hawk.frontend.values.identity import dissolved
from hawk.frontend.values.iteration import elements
from hawk.frontend.values.model import FormatString, Instance, Num, Pair, Tensor
from hawk.frontend.values.objects import is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import as_python, leaves
from hawk.ir.verifier import formats


def _template(part: str | FormatString) -> FormatString:
    """A string as a format string with no fields."""
    if isinstance(part, FormatString):
        return part
    return FormatString(part.replace("{", "{{").replace("}", "}}"), [])


def joined(parts: Sequence[str | FormatString], separator: str = "") -> str | FormatString:
    """`separator.join(parts)`."""
    if all(isinstance(part, str) for part in parts):
        return separator.join(map(str, parts))
    texts = [_template(part) for part in parts]
    template = _template(separator).template.join(text.template for text in texts)
    return FormatString(template, [number for text in texts for number in text.numbers])


def formatted(value: object, conversion: int = -1, spec: object = None) -> str | FormatString:
    """One field of an f-string. `conversion` is the code of the letter after `!`, or -1."""
    value = dissolved(value)
    flag = f"!{chr(conversion)}" if conversion >= 0 else ""
    field = f"{{{flag}:{as_python(spec, 'a format') or ''}}}"
    if isinstance(value, FormatString) and field == "{:}":
        return value
    if isinstance(value, Num):
        in_python(field.format, value.kind.type.wrap(0))
        if not formats(field, [value.kind.type]):
            raise Refusal(f"print cannot use the format {field}; drop the 'c', or narrow it")
        return FormatString(field, [value])
    is_known = not any(isinstance(leaf, Num | FormatString) for leaf in leaves(value))
    if is_known or isinstance(value, FormatString):
        return str(in_python(field.format, as_python(value, "this")))
    if isinstance(value, Pair) and is_scalar(value.real):
        signed = f"+{as_python(spec, 'a format') or ''}"
        return joined(
            ["(", formatted(value.real, -1, spec), formatted(value.imag, -1, signed), "j)"]
        )
    if isinstance(value, Instance):
        items = [
            joined([f"{key}=", formatted(item, ord("r"))]) for key, item in value.fields.items()
        ]
        return joined([f"{value.cls.__name__}(", joined(items, ", "), ")"])
    if isinstance(value, dict):
        items = [joined([f"{key!r}: ", formatted(item, ord("r"))]) for key, item in value.items()]
        return joined(["{", joined(items, ", "), "}"])
    items = [formatted(item, ord("r"), spec) for item in elements(value)]
    opening, closing = "()" if isinstance(value, tuple) else "[]"
    closing = ",)" if isinstance(value, tuple) and len(items) == 1 else closing
    return joined(
        [opening, joined(items, " " if isinstance(value, Tensor | Pair) else ", "), closing]
    )


def print_(scalars: Scalars, *values: object, sep: object = None, end: object = None) -> None:
    """Python's `print`, as an effect of the kernel."""
    sep, end = as_python([" " if sep is None else sep, "\n" if end is None else end], "sep or end")
    line = joined(
        [joined([formatted(value) for value in unboxed(scalars, values)], str(sep)), str(end)]
    )
    text = _template(line)
    numbers = [scalars.lift(number, number.kind.type) for number in text.numbers]
    scalars.builder.effect("print", *numbers, attribute=(text.template,))
