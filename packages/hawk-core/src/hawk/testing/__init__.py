"""The conformance suite: it holds any backend to the interpreter's bits.

`python -m hawk.testing TARGET` runs it. `python -m eagle.testing TARGET` adds graphs, `simulate`
and sums. A case is a function of a `Subject`, which notes what its launches leave behind:

>>> import numpy as np
>>> def doubling(on):
...     on.call("def double(x: Scalar): return 2 * x", 3, {"x": np.arange(3.0)})
>>> Case("doubling", doubling).judge("numpy")

`JUDGE` is the interpreter's target. The module `kernels` has the functions that the cases run as
kernels, for other cases to use too.
"""

from hawk.testing import (
    arithmetic,
    cancelling,
    flow,
    gradients,
    kernels,
    language,
    layouts,
    memory,
    scratch,
)
from hawk.testing.judging import JUDGE, Case, main
from hawk.testing.subject import Subject

__all__ = ["JUDGE", "Case", "Subject", "cases", "kernels", "main"]


def cases() -> list[Case]:
    """Lists hawk's conformance suite.

    Returns:
        The cases, from single operations to whole kernels.

    Examples:
        >>> cases()[0].name
        'primitives/planes'
    """
    topics = arithmetic, memory, flow, scratch, cancelling, layouts, language, gradients
    return [case for topic in topics for case in topic.cases()]
