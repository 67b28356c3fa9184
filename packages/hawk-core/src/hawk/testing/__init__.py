"""The conformance suite: it holds any backend to the interpreter's bits.

`python -m hawk.testing TARGET` runs it. `python -m eagle.testing TARGET` adds graphs, `simulate`
and sums. A case is a function of a `Subject`, which notes what its launches leave behind:

>>> import numpy as np
>>> def doubling(on):
...     on.call("def double(x: Scalar): return 2 * x", 3, {"x": np.arange(3.0)})
>>> Case("doubling", doubling).judge("numpy")
"""

from hawk.testing import arithmetic, cancelling, flow, gradients, language, layouts, memory
from hawk.testing.judging import Case
from hawk.testing.subject import Subject

__all__ = ["Case", "Subject", "cases"]


def cases() -> list[Case]:
    """List hawk's conformance suite.

    Returns:
        The cases, from single operations to whole kernels.

    Examples:
        >>> cases()[0].name
        'primitives/planes'
    """
    topics = arithmetic, memory, flow, cancelling, layouts, language, gradients
    return [case for topic in topics for case in topic.cases()]
