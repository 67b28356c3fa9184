"""The matplotlib Figure that every plot is drawn on."""

import io

from matplotlib.figure import Figure

#: The colours of lettering.
INK, FAINT = "#1c2633", "#667385"


class Picture(Figure):
    """A Figure that needs no pyplot: a notebook shows it as it is, and `show` opens a window."""

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi="figure")
        return png.getvalue()

    def show(self, warn: bool = True) -> None:
        """Opens a window through pyplot. In a script this waits until the window is closed."""
        from matplotlib import pyplot

        if not any(pyplot.figure(number) is self for number in pyplot.get_fignums()):
            pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()
