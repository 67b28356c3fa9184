"""Kinds of kernels: their two forms, inheritance, and what a kernel takes from one."""

import abc
import copy
import pickle
import re
import sys
from typing import ClassVar

import numpy as np
import pytest

import hawk
from hawk import HawkError, Index, Mutable, Param, Scalar, Terminated, Vector
from hawk.definition import Signature
from hawk.ext import DATA_ONLY, DEFAULT_GUARD, KernelKind, Kind


class Orbit(KernelKind, slug="orbit"):
    r: Vector[3]
    v: Vector[3]
    dt: Param
    guard = DATA_ONLY


class Perturbed(Orbit, slug="perturbed"):
    """One more entry."""

    cd: Scalar


class Lofted(Orbit, slug="lofted"):
    lift: Scalar


class Decay(KernelKind):
    x: Mutable[Scalar]
    rate: Param
    done: Terminated


def names(cls):
    return " ".join(name for name, _ in cls.kind.vocabulary)


def refusal(source, **known):
    with pytest.raises(HawkError) as caught:
        exec(source, {**globals(), **known})
    assert isinstance(caught.value, TypeError) and isinstance(caught.value, ValueError)
    return str(caught.value)


def test_a_subclass_has_its_bases_entries_and_then_its_own():
    assert Perturbed.kind.vocabulary == (
        ("r", Vector[3]),
        ("v", Vector[3]),
        ("dt", Param[Scalar]),
        ("cd", Scalar),
    )
    assert (Perturbed.kind.slug, Perturbed.kind.guard) == ("perturbed", DATA_ONLY)
    assert names(Orbit) == "r v dt"


def test_a_diamond_has_each_entry_once_from_left_to_right():
    class Glider(Perturbed, Lofted):
        area: Scalar

    class Mirrored(Lofted, Perturbed):
        pass

    assert (names(Glider), names(Mirrored)) == ("r v dt cd lift area", "r v dt lift cd")


def test_an_equal_entry_keeps_its_place():
    class Clock(KernelKind):
        t: Scalar
        dt: Param[Scalar]

    class Timed(Orbit, Clock):
        k: Index
        r: Vector[3]

    assert names(Timed) == "r v dt t k"


def test_the_two_forms_are_equal_and_hash_and_pickle():
    forms = [
        Orbit.kind.extend("perturbed", vocabulary={"cd": Scalar}),
        Orbit.kind.extend("perturbed", [("dt", Param), ("cd", Scalar)]),
        Kind("perturbed", {"r": Vector[3], "v": Vector[3], "dt": Param, "cd": Scalar}, DATA_ONLY),
        Kind("perturbed", Perturbed.kind.vocabulary, DATA_ONLY),
        pickle.loads(pickle.dumps(Perturbed.kind)),
        copy.deepcopy(Perturbed.kind),
    ]
    assert {Perturbed.kind, *forms} == {Perturbed.kind}
    assert all(form.guard is DATA_ONLY for form in forms)
    assert eval(repr(Perturbed.kind)) == Perturbed.kind
    others = [
        Orbit.kind.extend("other", {"cd": Scalar}),
        Orbit.kind.extend("perturbed", {"cd": Index}),
        Orbit.kind.extend("perturbed", {"cd": Scalar}, guard=DEFAULT_GUARD),
        Kind("perturbed", Perturbed.kind.vocabulary[::-1], DATA_ONLY),
    ]
    assert Perturbed.kind not in others
    with pytest.raises(AttributeError):
        Orbit.kind.slug = "changed"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("class Bad(Orbit):\n r: Scalar", "'r' is Vector[3] in 'Orbit' but Scalar in 'Bad'"),
        ("class Bad(Orbit):\n r: Mutable[Vector[3]]", "but Mutable[Vector[3]] in 'Bad'"),
        ("class Bad(Lofted):\n dt: Scalar", "'dt' is Param in 'Lofted' (from 'Orbit') but Scalar"),
        (
            "class Flat(KernelKind):\n v: Vector[2]\nclass Bad(Orbit, Flat): pass",
            "<string>:3: class 'Bad': the vocabulary entry 'v' is Vector[3] in 'Orbit' but "
            "Vector[2] in 'Flat'",
        ),
        ("Orbit.kind.extend('bad', {'r': Scalar})", "Vector[3] in 'orbit' but Scalar in 'bad'"),
        ("Kind('k', [('a', Scalar), ('a', Index)])", "Scalar in entry 1 but Index in entry 2"),
    ],
)
def test_a_conflict_names_the_entry_the_base_and_both_declarations(source, words):
    assert words in refusal(source)


def test_guards_are_inherited_overridden_and_refused_where_bases_disagree():
    class Skipping(KernelKind):
        guard: ClassVar[object] = DEFAULT_GUARD

    class Overriding(Orbit):
        guard = DEFAULT_GUARD

    class Diamond(Lofted, Overriding):
        pass

    class WithOneUnset(Decay, Orbit):
        pass

    class Settled(Skipping, Orbit):
        guard = DATA_ONLY

    guards = [c.kind.guard for c in (Decay, Overriding, Diamond, WithOneUnset, Settled)]
    assert guards == [DEFAULT_GUARD] * 3 + [DATA_ONLY] * 2
    message = refusal("class Torn(Skipping, Lofted): pass", Skipping=Skipping)
    assert "DEFAULT_GUARD in 'Skipping' but DATA_ONLY in 'Orbit'; choose one" in message


@pytest.mark.parametrize(
    ("name", "slug"), [("Orbit", "orbit"), ("J2Orbit", "j2_orbit"), ("RKStep", "rk_step")]
)
def test_an_omitted_slug_comes_from_the_name_and_not_from_the_base(name, slug):
    assert type(name, (Lofted,), {}).kind.slug == slug


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("m: float", "'m' is annotated float, which is no declaration"),
        ("m: Vector", "'m' is a bare Vector; write it as Vector[3]"),
        ("m: 'Vectr[3]'", "entry 'm': NameError"),
        ("m: 'Vector[0]'", "entry 'm': Vector[0] needs"),
        ("m: Param = 2.0", "'m' has a value"),
        ("dt = 0.1", "'dt' has a value"),
        ("m = Vector[3]", "write m: Vector[3]"),
        ("guard: Scalar", "'guard' has the name of an attribute"),
        ("kind: Index", "'kind' has the name of an attribute"),
        ("kind = 3", "do not assign it"),
        ("guard = None", "guard is None; give hawk.ext.DEFAULT_GUARD or DATA_ONLY"),
        ("gaurd = DATA_ONLY", "write guard = DATA_ONLY"),
        ("slug = 'x'", "write class Bad(..., slug='x')"),
    ],
)
def test_a_bad_class_body_is_refused_with_its_place(body, words):
    message = refusal(f"\nclass Bad(Orbit):\n {body}")
    assert message.startswith("<string>:2: class 'Bad'") and words in message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("class Bad(Orbit, slug=''): pass", "slug is ''"),
        ("class Bad(Orbit, guard=DATA_ONLY): pass", "no option 'guard'"),
        ("class Drag:\n cd: Scalar\nclass Bad(Orbit, Drag): pass", "class Drag(KernelKind)"),
        ("Kind({'a': Scalar})", "slug is {'a': Scalar}"),
        ("Kind('k', Scalar)", "give a dict from names"),
        ("Kind('k', None)", "give a dict from names"),
        ("Kind('k', {('a', Scalar), ('b', Scalar)})", "give a dict from names"),
        ("Kind('k', {'a b': Scalar})", "'a b' cannot be a parameter's name"),
        ("Kind('k', {'lambda': Scalar})", "'lambda' cannot be a parameter's name"),
        ("Kind('k', {'guard': Scalar})", "'guard' has the name of an attribute"),
        ("Kind('k', {'a': 1.0})", "no declaration"),
        ("Orbit.kind.extend('k', guard='none')", "guard is 'none'"),
    ],
)
def test_other_bad_kinds_are_refused(source, words):
    assert words in refusal(source)


def test_a_class_may_hold_constants_helpers_and_plain_bases():
    class Earth(Orbit, abc.ABC):
        MU: ClassVar[float] = 4.0
        WIDTH = 2
        w: "Vector[WIDTH]"

        @staticmethod
        def twice(x):
            return 2 * x

    @Earth
    def pull(w):
        return Earth.twice(Earth.MU * w[1])

    assert names(Earth) == "r v dt w"
    assert pull([[0.0], [3.0]]).tolist() == [24]


@pytest.mark.parametrize("decorator", [Perturbed, Perturbed(), Perturbed.kind, Perturbed.kind()])
def test_a_kernel_takes_the_entries_that_it_names_in_its_own_order(decorator):
    @decorator
    def slow(cd, v, out: Mutable[Scalar], *, dt=0.5):
        """Slows."""
        out = v[0] - dt * cd

    @hawk.kernel
    def spelt_out(cd: Scalar, v: Vector[3], out: Mutable[Scalar], *, dt: Param = 0.5):
        out = v[0] - dt * cd

    assert type(slow) is hawk.Kernel and slow.__doc__ == "Slows."
    assert Signature.of(slow)[1:] == Signature.of(spelt_out)[1:]
    assert pickle.loads(pickle.dumps(slow))([2, 4], (3, 0, 0)).tolist() == [2, 1]


@pytest.mark.parametrize("kind", [Perturbed, Perturbed.kind])
def test_source_text_sees_its_caller_and_contract_is_passed_on(kind):
    offset = 1.0
    text, a = "def f(cd, dt): return cd * dt - offset", 1 + 2.0**-30
    assert kind(text)([a], a).tolist() == [2.0**-29 + 2.0**-60]
    assert kind(text, contract=False)([a], a).tolist() == [a * a - offset]
    assert kind(contract=False)(text)([a], a).tolist() == [2.0**-29]


def test_a_kernel_may_choose_whether_it_writes_an_entry():
    @Orbit
    def drift(r: Mutable[Vector[3]], v: Vector[3], dt):
        r += dt * v

    @Decay
    def peek(x: Scalar):
        return x

    assert drift(0.0, np.ones((3, 1)), 2.0).tolist() == [[2]] * 3
    assert peek([1, 2]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def f(r, cdd): pass", "'cdd' has no declaration, and is not in the vocabulary; did you "),
        ("def f(mass): pass", "use one of its names (r, v, dt, cd), or annotate this one"),
        ("def f(r: Scalar): pass", "'r' is declared Scalar here, but Vector[3] in the vocabulary"),
        ("def f(r: Mutable[Vector[2]]): pass", "declared Mutable[Vector[2]] here, but Vector[3]"),
        ("def f(dt: Scalar): pass", "declared Scalar here, but Param"),
        ("def f(dt: Mutable[Scalar]): pass", "declared Mutable[Scalar] here, but Param"),
        ("def f(cd: Param): pass", "declared Param here, but Scalar"),
        ("def f(r, v): r += v", "Mutable[Vector[3]]"),
    ],
)
def test_a_kernel_that_does_not_fit_its_vocabulary_is_refused_at_its_line(text, words):
    message = refusal("Perturbed(text)", text=f"\n{text}")
    assert re.match(r"<kernel text \w+>:2: ", message) and words in message


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: Orbit(Decay("def f(x): pass")), "'f', which is a kernel already"),
        (lambda: Orbit(3), "takes a Python function"),
        (lambda: Orbit(targets=("host",)), "has no option 'targets'"),
        (lambda: Orbit.kind(contract="no"), "give True or False"),
    ],
)
def test_a_misused_decorator_says_so(use, words):
    with pytest.raises(TypeError, match=f"the kind 'orbit'.*{words}"):
        use()


@pytest.mark.parametrize(("guard", "first"), [(DEFAULT_GUARD, 8), (DATA_ONLY, 4)])
def test_the_guard_decides_whether_a_finished_sample_is_skipped(guard, first):
    @Decay.kind.extend("guarded", guard=guard)
    def decay(x, rate, done):
        x *= rate
        done = done or x < 2

    x, done = np.array([8.0, 8.0, 2.0]), np.array([True, False, False])
    decay(x, 0.5, done)
    assert (x.tolist(), done.tolist()) == ([first, 4, 1], [True, False, True])


FAMILIES = """
from hawk import Param, Vector
from hawk.ext import KernelKind

width = 9

def family(width):
    def inner():
        class Flat(KernelKind):
            r: Vector[width]
            dt: "Param"
        return Flat
    return {returned}
"""


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_a_class_in_a_function_sees_its_locals(run_script, header):
    source = header + FAMILIES.format(returned="inner()")
    source += "print(family(2).kind.vocabulary, family(4).kind.vocabulary[0])"
    assert run_script(source) == "(('r', Vector[2]), ('dt', Param)) ('r', Vector[4])\n"


def test_a_postponed_entry_does_not_take_a_global_for_a_local_that_is_gone(run_script):
    source = "from __future__ import annotations" + FAMILIES.format(returned="inner")
    source += "try: family(2)()\nexcept TypeError as error: print(error)"
    assert "entry 'r': this annotation needs 'width', a local" in run_script(source)


def test_an_unknown_name_fails_at_the_class_statement_in_every_python():
    # From 3.14 Python leaves annotations unevaluated, and the error is ours to raise.
    with pytest.raises(HawkError if sys.version_info >= (3, 14) else NameError, match="Vectr"):

        class Bad(KernelKind):
            r: Vectr[3]  # noqa: F821


def test_a_name_is_read_as_python_reads_it():
    kind = Kind("k", {"\N{MICRO SIGN}": Scalar})
    assert kind("def f(\N{MICRO SIGN}): return 2 * \N{MICRO SIGN}")([1]).tolist() == [2]
