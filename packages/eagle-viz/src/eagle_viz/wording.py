"""Words a picture's summary, and makes the user's names safe to show on one line."""

import unicodedata
from collections.abc import Callable, Iterable

from wcwidth import wcswidth, wcwidth

from eagle.drawing import Diagram

_JOINERS = "\u200c\u200d"


def summary(diagram: Diagram) -> str:
    """Gives a graph's header, such as `3 nodes · 1 group · backend: cpu`."""
    counts = (diagram.nodes, "node"), (len(diagram.groups), "group")
    parts = [f"{count} {noun}{'' if count == 1 else 's'}" for count, noun in counts]
    return " · ".join([*parts, f"backend: {diagram.backend or '(not built)'}"])


def schedule(diagram: Diagram, stage: int) -> str:
    """Tells how a stage runs, which is empty until the graph is built."""
    return diagram.schedule[stage] if diagram.schedule else ""


def plane_list(planes: Iterable[str]) -> str:
    """Joins the names of planes with commas, leaving out repeats."""
    return ",".join(dict.fromkeys(planes))


def escaped(text: str, drawable: Callable[[str], bool] = lambda _: True) -> str:
    """Replaces control characters, and those that are not `drawable`, by Python's escapes."""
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
    """Gives the width of escaped text in a terminal."""
    return len(text) if text.isascii() else int(wcswidth(text))


def shorten(text: str, room: int, ellipsis: str) -> str:
    """Cuts escaped text to `room` columns, and adds `ellipsis` if that drops any."""
    if columns(text) <= room:
        return text
    end = 0
    while columns(text[: end + 1]) <= room:
        end += 1
    return text[:end].rstrip(_JOINERS) + ellipsis
