"""The words in a picture: its summary, and the user's names made safe to show on one line."""

import unicodedata
from collections.abc import Callable, Iterable

from wcwidth import wcswidth, wcwidth

from eagle.drawing import Diagram

_JOINERS = "\u200c\u200d"


def summary(diagram: Diagram) -> str:
    backend = diagram.backend or "(not built)"
    nodes, groups = _count(diagram.nodes, "node"), _count(len(diagram.groups), "group")
    return f"{nodes} · {groups} · backend: {backend}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def schedule(diagram: Diagram, stage: int) -> str:
    """How a stage runs; empty until the graph is built."""
    return diagram.schedule[stage] if diagram.schedule else ""


def each_once(planes: Iterable[str]) -> str:
    return ",".join(dict.fromkeys(planes))


def visible(text: str, drawable: Callable[[str], bool] = lambda _: True) -> str:
    """`text`, with Python's escapes for control characters and those not `drawable`."""
    if text.isascii() and text.isprintable():
        return text
    shown: list[str] = []
    for i, char in enumerate(text):
        if char in _JOINERS:
            # Terminals agree on a joiner's width only inside an emoji or a joined script.
            after = text[i + 1 : i + 2]
            fit = bool(shown) and not (shown[-1].isascii() or after.isascii())
            fit = fit and after.isprintable()
        elif wcwidth(char) == 0 and not shown:
            fit = False  # It would attach to whatever is drawn before the name.
        else:
            fit = char.isprintable() or unicodedata.category(char) == "Zs"
        shown.append(char if fit and drawable(char) else ascii(char)[1:-1])
    return "".join(shown)


def columns(text: str) -> int:
    """The width of visible text in a terminal."""
    return len(text) if text.isascii() else int(wcswidth(text))


def shorten(text: str, room: int, ellipsis: str) -> str:
    """The first `room` columns of visible text, and `ellipsis` if there is more."""
    if columns(text) <= room:
        return text
    end = 0
    while columns(text[: end + 1]) <= room:
        end += 1
    return text[:end].rstrip(_JOINERS) + ellipsis
