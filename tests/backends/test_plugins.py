"""Finding backends by real entry points, and choosing among them."""

import functools
import importlib
import itertools
import sys
import textwrap

import numpy as np
import pytest

import hawk
from hawk.backend import discovery

X = {"x": np.ones(2)}
PLUGIN = """
import pluggy
from hawk.backend import Backend
from hawk.interpreter import NumPyBackend

class Third(Backend):
    protocol, target, device, compiled = 1, {target!r}, "cpu", 0

    def compile(self, program, cache):
        self.compiled += 1
        return NumPyBackend().compile(program, cache)

{body}

@pluggy.HookimplMarker("hawk")
def hawk_backends():
    return [Third()]
"""
UNAVAILABLE = "def unavailable(self): return 'there is no driver; pip install one'"


def backend(target, *lines):
    return PLUGIN.format(target=target, body=textwrap.indent("\n".join(lines), "    "))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a distribution with one entry point. Its module is `plugin_1`, then `plugin_2`."""
    numbers, modules = itertools.count(1), []

    def forget():
        """New registries, for other tests' plans hold the backends of the usual ones."""
        importlib.invalidate_caches()
        for name in ("plugins", "offers"):
            unfilled = functools.cache(getattr(discovery, name).__wrapped__)
            monkeypatch.setattr(discovery, name, unfilled)

    def install(name, source):
        modules.append(module := f"plugin_{next(numbers)}")
        (info := tmp_path / module / f"{module}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[hawk]\n{name} = {module}\n")
        (info.parent / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        forget()

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def chosen(targets=None, arrays=X):
    return discovery.choose("test", targets, arrays).target


def double():
    return hawk.kernel("def double(x: Scalar): return 2 * x")


def test_the_highest_priority_runs_and_compiles_once_on_first_use(install):
    install("third", backend("third", "priority = 1000"))
    kernel, third = double(), discovery.named("third").backend
    assert third.compiled == 0
    assert [kernel([x]).tolist() for x in (1, 2)] == [[2], [4]]
    assert third.compiled == 1


def test_a_third_party_runs_only_when_named_or_alone(install):
    is_alone = chosen() == "numpy"
    install("third", backend("third"))
    assert (chosen() == "third") == is_alone
    install("tuned", backend("tuned", "priority = 1000"))
    assert chosen() == "tuned"
    assert chosen(["numpy", "third"]) == "third"
    assert chosen(["numpy"]) == "numpy"


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("import a_module_that_is_not_there", "ModuleNotFoundError"),
        ("def oops(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (backend("bad", "def __init__(self): 1 / 0"), "ZeroDivisionError"),
        (backend("bad", "protocol = 999"), "speaks protocol 999, and this hawk speaks 1"),
        (backend("bad", "priority = 'high'"), "priority must be an integer"),
        (backend(None), "must be strings"),
        (backend("bad").replace("[Third()]", "[object()]"), "is not a hawk.backend.Backend"),
        (backend("bad").replace("[Third()]", "Third()"), "not iterable"),
        (backend("bad").replace("hawk_backends", "hawk_backend"), "unknown hook 'hawk_backend'"),
    ],
    ids=lambda value: value[:20].strip(),
)
def test_a_broken_plugin_is_reported_once_and_the_rest_work(install, source, why):
    install("a_bad_one", source)
    install("good", backend("good"))
    with pytest.warns(RuntimeWarning, match=f"'a_bad_one' .plugin_1 from plugin_1.*{why}"):
        assert chosen(["good"]) == "good"
    assert double()([1]).tolist() == [2]
    with pytest.raises(hawk.HawkError, match=f"no backend is named 'bad'.*{why}"):
        chosen(["bad"])


def test_two_plugins_with_one_name_are_an_error_that_names_both(install):
    install("twin", backend("one"))
    install("twin", backend("other"))
    both = "2 plugins are named 'twin': plugin_1 .* and plugin_2 .*; keep only one"
    with pytest.warns(RuntimeWarning, match=both), pytest.raises(hawk.HawkError, match=both):
        chosen(["one"])
    assert double()([1]).tolist() == [2]


def test_two_backends_with_one_name_are_an_error_that_names_both(install):
    install("one", backend("twin"))
    install("other", backend("twin"))
    with pytest.raises(hawk.HawkError, match=r"named 'twin': plugin_1 .* and plugin_2"):
        chosen(["twin"])


@pytest.mark.parametrize(
    ("method", "why"),
    [
        (UNAVAILABLE, "there is no driver; pip install one"),
        ("def unavailable(self): raise OSError('boom')", "OSError: boom; reinstall plugin_1"),
    ],
)
def test_an_unavailable_backend_says_why_and_holds_up_no_other(install, method, why):
    install("absent", backend("absent", method))
    with pytest.raises(RuntimeError, match=f"'absent' is unavailable: .*{why}"):
        chosen(["absent"])
    assert double()([1]).tolist() == [2]


def test_an_unavailable_favourite_yields_to_a_tuned_backend(install):
    install("absent", backend("absent", "priority = 2000", UNAVAILABLE))
    install("tuned", backend("tuned", "priority = 1000"))
    assert chosen() == "tuned"


def test_an_unavailable_favourite_never_yields_silently_to_the_interpreter(install, monkeypatch):
    install("absent", backend("absent", "priority = 2000", UNAVAILABLE))
    two = [discovery.named("absent"), discovery.named("numpy")]
    with monkeypatch.context() as patch:
        patch.setattr(discovery, "offers", lambda: two)
        with pytest.raises(hawk.HawkError, match="there is no driver"):
            chosen()


def test_the_arrays_choose_the_device(install):
    class Remote:
        def __dlpack_device__(self):
            return 2, 0

    owns = "def owns(self, array): return array.__dlpack_device__()[0] == 2"
    install("far", backend("far", "device = 'gpu'", "priority = 1000", owns))
    assert chosen(arrays={"x": Remote()}) == "far"
    assert chosen() != "far"
    with pytest.raises(ValueError, match="'x' is on cpu and 'y' is on gpu; move them"):
        chosen(arrays={**X, "y": Remote()})


def test_an_unknown_target_gets_the_nearest_name():
    with pytest.raises(hawk.HawkError, match="named 'nunpy'; did you mean 'numpy'"):
        chosen(["nunpy"])


def test_a_backend_that_cannot_print_refuses_and_points_to_the_interpreter(install):
    install("third", backend("third", "priority = 1000"))
    with pytest.raises(hawk.HawkError, match=r"'third' cannot print.*targets=\('numpy',\)"):
        hawk.kernel("def loud(x: Scalar): print(x)")([1])
