"""The plugin loads little until it draws, and works without matplotlib."""

import subprocess
import sys
import textwrap

_START = """
import sys
from eagle.drawing import Box
from eagle.drawing import Diagram
from eagle.plugins import render
from eagle.plugins import renderers
from eagle.plugins import why_not
one = Diagram((Box("<b>", 0, 0, False),), (), (), 1, (), None, ())
def loaded(*prefixes):
    return [name for name in sys.modules if name.startswith(prefixes)]
"""


def run(script):
    command = [sys.executable, "-W", "error", "-c", _START + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_modules_load_when_they_first_draw():
    run("""
        names = {r.name for r, plugin in renderers() if plugin.module == "eagle_viz"}
        assert names == {"text", "mermaid", "dot", "plot", "notebook", "scatter", "ensemble"}
        assert not loaded("eagle_viz.", "matplotlib", "wcwidth")
        for name in ("text", "mermaid", "dot"):
            render(name, one)
        assert not loaded("matplotlib")
        render("notebook", one)
        assert loaded("matplotlib.figure") and not loaded("matplotlib.pyplot")
    """)


def test_show_hands_a_figure_to_pyplot_once():
    run("""
        from matplotlib import pyplot
        pyplot.switch_backend("agg")
        shown = []
        pyplot.show = lambda: shown.append([pyplot.figure(n) for n in pyplot.get_fignums()])
        figure = render("plot", one)
        figure.show()
        figure.show()
        pyplot.close(figure)
        figure.show()
        assert shown == [[figure]] * 3 and figure._repr_png_().startswith(b"\\x89PNG")
    """)


def test_without_matplotlib():
    run("""
        sys.modules["matplotlib"] = None
        for name in ("plot", "scatter", "ensemble"):
            assert 'pip install ".[plot]"' in why_not(name) and "raptor" not in why_not(name)
        bundle = render("notebook", one)
        assert set(bundle) == {"text/html", "text/plain"}
        assert bundle["text/html"].startswith("<pre") and " &lt;b&gt; " in bundle["text/html"]
    """)
