"""eagle runs ensembles of hawk kernels, each sample until it is done.

>>> import hawk
>>> from hawk import Mutable, Scalar, Terminated
>>> @hawk.kernel
... def halve(x: Mutable[Scalar], done: Terminated):
...     x /= 2
...     done = x < 1
>>> simulate(halve, x=[1.5, 100.0], max_steps=50).sample_steps
array([1, 7])
"""

from eagle.binding import Bound
from eagle.plans import Plan, deploy
from eagle.results import SimResult
from eagle.simulation import simulate

__version__ = "0.1.0+src"

__all__ = ["Bound", "Plan", "SimResult", "deploy", "simulate"]
