"""Finds fonts for a figure's words and measures them. What no font has becomes an escape."""

import functools
import re
from typing import Any

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from eagle_viz import wording

# It comes with matplotlib, so it is always there.
_FAMILY = "DejaVu Sans"
# These list characters for which they hold a placeholder, a TeX symbol, or colours and no outline.
_FALSE_FAMILIES = re.compile(r"last ?resort|blank|^cm\w+10$|^stix(nonunicode|size)|color", re.I)


def escaped(text: str) -> str:
    """Replaces the characters that no installed font has, and control characters, by escapes."""
    return wording.escaped(text, lambda char: _family(char) is not None)


def style(text: str, size: float) -> dict[str, Any]:
    """Gives the arguments with which matplotlib draws text literally, whatever its settings."""
    return {"fontproperties": _font(text, size), "parse_math": False, "usetex": False}


def width(text: str, size: float) -> float:
    """Gives the width of escaped text, in points."""
    # Adding up letters ignores only kerning, and spares a large graph thousands of measurements.
    return sum(_width(char, size) for char in text) if text.isascii() else _width(text, size)


@functools.lru_cache(maxsize=1024)
def _width(text: str, size: float) -> float:
    # Between two bars, the blank on either side of the text counts as well.
    measure, font = text_to_path.get_text_width_height_descent, _font(text, size)
    return float(measure(f"|{text}|", font, False)[0] - measure("||", font, False)[0])


def _font(text: str, size: float) -> FontProperties:
    """Gives the default font, with a fallback for each character that it lacks."""
    others = (_family(char) or _FAMILY for char in text if not char.isascii())
    return _regular(list(dict.fromkeys([_FAMILY, *others])), size)


def _regular(families: list[str], size: float = 10) -> FontProperties:
    return FontProperties(
        family=families, style="normal", variant="normal", weight=400, stretch="normal", size=size
    )


@functools.cache
def _family(char: str) -> str | None:
    """Finds the first family that has a character."""
    return next((family for family in _families() if ord(char) in _characters(family)), None)


@functools.cache
def _families() -> list[str]:
    """Lists the usable families: the default one, then those without serifs, then the rest."""
    # Of another weight or style, matplotlib would log a complaint at each use.
    regular = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.weight == 400 and font.style == "normal" and not _FALSE_FAMILIES.search(font.name)
    }
    return sorted(regular, key=lambda name: (name != _FAMILY, "Sans" not in name, name))


@functools.cache
def _characters(family: str) -> frozenset[int]:
    """Gives the code points for which a family has outlines."""
    try:
        path = font_manager.findfont(_regular([family]), fallback_to_default=False)
        font = font_manager.get_font(path)
    except (OSError, RuntimeError, ValueError):
        return frozenset()  # It was removed or damaged since matplotlib listed it.
    # A font with bitmaps may use them in place of outlines, and matplotlib then draws nothing.
    return frozenset(font.get_charmap() if font.scalable and not font.num_fixed_sizes else ())
