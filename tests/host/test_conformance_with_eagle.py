"""The host passes those cases of the conformance suite that need eagle."""

import pytest

import eagle
import hawk

OWN = eagle.testing.cases()[len(hawk.testing.cases()) :]


@pytest.mark.parametrize("case", OWN, ids=lambda case: case.name)
def test_the_host_conforms(case):
    case.judge("host")
