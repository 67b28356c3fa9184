"""No core package names CUDA in its logic. Only its prose may."""

import ast
import re
from pathlib import Path

import pytest

import eagle
import hawk

VENDOR = re.compile(r"cuda|cupy|nvidia|ptx|nvvm|nvrtc", re.I)


def mentions(source):
    """The names and strings that speak of it, but for docstrings and the messages of errors."""
    tree = ast.parse(source)
    prose = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)]
    prose += [part for n in ast.walk(tree) if isinstance(n, ast.Raise) for part in ast.walk(n)]
    prose = {node for node in prose if isinstance(node, ast.Constant) and " " in str(node.value)}
    fields = (v for node in ast.walk(tree) if node not in prose for _, v in ast.iter_fields(node))
    return [text for text in fields if isinstance(text, str) and VENDOR.search(text)]


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("if backend.target == 'cuda': pass", ["cuda"]),
        ("import cupy", ["cupy"]),
        ("array.__cuda_array_interface__", ["__cuda_array_interface__"]),
        ("raise errors['cuda']", ["cuda"]),
        ("'Also for CUDA.'\nraise TypeError('pass an array of CuPy')  # CUDA", []),
    ],
)
def test_the_search_tells_logic_from_prose(source, found):
    assert mentions(source) == found


@pytest.mark.parametrize("package", [hawk, eagle], ids=lambda package: package.__name__)
def test_a_core_does_not_name_cuda(package):
    paths = [*Path(package.__path__[0]).rglob("*.py")]
    assert len(paths) > 20
    assert not {path: found for path in paths if (found := mentions(path.read_text("utf-8")))}
