"""Judges a kernel by what Python makes of its function, one sample at a time."""

import numpy as np
import pytest

import hawk


def assert_as_in_python(backend, function, *columns, **shared):
    """The samples that Python answers agree, and the first that it does not is the fault."""
    plan = backend.deploy(hawk.kernel(function, contract=False))
    answers, errors = {}, {}
    for sample, row in enumerate(zip(*columns, strict=True)):
        try:
            answers[sample] = function(*row, **shared)
        except Exception as error:
            errors[sample] = type(error)
    assert answers
    found = plan.run(*(np.array(column)[[*answers]] for column in columns), **shared)
    np.testing.assert_array_equal(found, np.moveaxis(np.array([*answers.values()]), 0, -1))
    for sample, kind in errors.items():
        with pytest.raises(kind) as caught:
            plan.run(*(np.array(column)[[*answers, sample]] for column in columns), **shared)
        assert isinstance(caught.value, hawk.Fault) and caught.value.sample == len(answers)
    return set(errors.values())
