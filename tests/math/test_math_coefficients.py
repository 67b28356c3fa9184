"""The committed coefficients are the ones that their script writes."""

import runpy
from pathlib import Path

import pytest

from hawk.math.routines import coefficients, special_coefficients


@pytest.mark.slow
@pytest.mark.parametrize("module", [coefficients, special_coefficients], ids=["plain", "special"])
def test_the_module_is_what_the_script_writes(module, monkeypatch):
    tools = Path(__file__).parents[2] / "packages/hawk-core/tools"
    monkeypatch.syspath_prepend(tools)
    script = runpy.run_path(str(tools / Path(module.__file__).name))
    assert Path(module.__file__).read_text(encoding="utf-8") == script["module_text"]()
