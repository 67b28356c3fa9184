"""The matplotlib Figure that every plot is drawn on."""

import io
from typing import Any

from matplotlib.figure import Figure


class Picture(Figure):
    """A Figure that needs no pyplot: a notebook shows it as it is, and `show` opens a window."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi="figure")
        return png.getvalue()

    def show(self, warn: bool = True) -> None:
        """Hand it to pyplot, and show that. In a script this waits until the window is closed."""
        from matplotlib import pyplot

        def itself(**defaults: object) -> Figure:
            return self

        maker: Any = itself
        if not any(pyplot.figure(number) is self for number in pyplot.get_fignums()):
            pyplot.figure(FigureClass=maker)
        pyplot.show()
