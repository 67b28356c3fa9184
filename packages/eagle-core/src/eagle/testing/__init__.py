"""The whole conformance suite: the cases of `hawk.testing`, and those that need eagle.

`python -m eagle.testing TARGET` runs it.
"""

import hawk.testing
from eagle.testing import equations, gradients, graphs, simulations, sums

__all__ = ["cases"]


def cases() -> list[hawk.testing.Case]:
    """Lists hawk's cases, and then those of `simulate`, graphs, sums, gradients and equations.

    Returns:
        The cases, each of which judges a backend against the interpreter.

    Examples:
        >>> [case.name for case in cases() if case.name.startswith("ode/a")]
        ['ode/actions', 'ode/adjoint']
    """
    topics = simulations, graphs, sums, gradients, equations
    return hawk.testing.cases() + [case for topic in topics for case in topic.cases()]
