"""The committed coefficients are the ones that their script writes."""

import runpy
from pathlib import Path

import pytest

from hawk.math.routines import coefficients


@pytest.mark.slow
def test_the_module_is_what_the_script_writes():
    tools = Path(__file__).parents[2] / "packages/hawk-core/tools"
    script = runpy.run_path(str(tools / "coefficients.py"))
    assert Path(coefficients.__file__).read_text(encoding="utf-8") == script["module_text"]()
