"""The code in the manual and in the READMEs runs, and the site has every page and linked file."""

import ast
import re
import textwrap
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# hawk-c's README needs that plugin installed, so its own tests run it.
PATTERNS = ("*.md", "docs/**/*.md", "packages/*/README.md")
PAGES = [page for pattern in PATTERNS for page in sorted(ROOT.glob(pattern))]
SITE = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    found = re.findall(r"^( *)```(.*?)\n(.*?)^\1```", page.read_text("utf-8"), re.M | re.S)
    return [(language, textwrap.dedent(code)) for _, language, code in found]


def python_of(page):
    return "\n".join(code for language, code in blocks(page) if language == "python")


def is_python(code):
    try:
        ast.parse(code)
    except SyntaxError:
        return False
    return True


@pytest.mark.parametrize("page", [page for page in PAGES if python_of(page)], ids=name_of)
def test_the_python_of_a_page_runs(page, run_script):
    # Numba's other layers warn of an old TBB on the machine.
    run_script(python_of(page), PYTHONWARNINGS="error", NUMBA_THREADING_LAYER="workqueue")


def test_no_python_hides_under_another_label():
    hidden = {
        (name_of(page), language)
        for page in PAGES
        for language, code in blocks(page)
        if language not in {"python", "sh", "toml", "json"}
        and (language not in {"", "text"} or is_python(code))
    }
    assert hidden == {("docs/gpu.md", "py")}  # tests/cuda/test_manual.py runs that on the rig


def test_every_link_leads_to_a_file_of_the_site():
    """Zensical checks links to pages and images, but not those to scripts."""
    patterns = re.findall(r"^!/(.*)", SITE["exclude_docs"], re.M)
    published = {path for pattern in patterns for path in ROOT.glob(pattern)}
    broken = []
    for page in (path for path in published if path.suffix == ".md"):
        prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
        for link in re.findall(r"\]\(([^#:)\s]+)[#)]", prose):
            if (page.parent / link).resolve() not in published:
                broken.append(f"{name_of(page)}: {link}")
    assert not broken


def pages_in(nav):
    match nav:
        case str():
            return {nav}
        case dict():
            return pages_in(list(nav.values()))
    return set().union(*map(pages_in, nav))


def test_the_navigation_has_every_page_and_no_other():
    manual = {*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")}
    assert pages_in(SITE["nav"]) == set(map(name_of, manual))
