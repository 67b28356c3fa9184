"""The host passes those cases of the conformance suite that need eagle."""

import pytest

import eagle
import hawk

OWN = eagle.testing.cases()[len(hawk.testing.cases()) :]


def marked(case):
    """The interpreter is slow to solve, and the tests of equations ask it too."""
    return pytest.param(case, marks=[pytest.mark.slow] * case.name.startswith("ode/"), id=case.name)


@pytest.mark.parametrize("case", [*map(marked, OWN)])
def test_the_host_conforms(case):
    case.judge("host")
