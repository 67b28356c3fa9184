"""The trials can fail: each notices a planted mistake, and shrinks to a trial that shows it."""

from dataclasses import replace

import pytest

from differential import arrays, kernels, routes
from differential.search import search
from hawk.frontend.values import sweeps, views
from hawk.frontend.values.buffers import View
from hawk.ir import identities


def test_a_wrong_identity_shrinks_to_a_line_or_two_that_can_be_pasted(monkeypatch):
    failed, right = [], identities._unary

    def drops_negations(name, operand, type, origin):
        return operand if name == "neg" else right(name, operand, type, origin)

    def check(trial):
        if "(-" in trial.text:  # the others would only take time
            failed.append(trial)
            trial.check()
            failed.pop()

    with monkeypatch.context() as patch:
        patch.setattr(identities, "_unary", drops_negations)
        with pytest.raises(AssertionError, match="Beside Python, Interpreter") as caught:
            search(kernels.trials(), check, 100)
        assert failed[-1].text in "".join(caught.value.__notes__)
        assert len(failed[-1].text.splitlines()) <= 4
        pasted = eval(repr(failed[-1]), vars(routes) | vars(kernels))
        with pytest.raises(AssertionError):
            pasted.check()
    pasted.check()


def test_an_array_that_forgets_a_write_through_a_view_is_noticed(monkeypatch):
    right, failed = views.get_item, []

    def copies(scalars, view, index):
        item = right(scalars, view, index)
        return sweeps.copied(scalars, item) if isinstance(item, View) else item

    def check(trial):
        if not failed and trial.text.startswith(("N = 4", "N = 5")):  # the others take longer
            try:
                replace(trial, routes=(), contracted=None).check()
            except AssertionError as error:
                failed.append(str(error))

    monkeypatch.setattr(views, "get_item", copies)
    search(arrays.trials(), check, 150)
    assert "Beside Python, Interpreter" in failed[0]
