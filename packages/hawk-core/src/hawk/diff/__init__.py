"""Derivatives of kernels, which are kernels themselves, and of the helpers inside them.

>>> import hawk
>>> cube = hawk.kernel("def cube(x: Scalar, y: Mutable[Scalar]): y = x * x * x")
>>> vjp(cube)(x=[1.0, 2.0], bar_y=1.0)
array([ 3., 12.])
>>> jvp(vjp(cube))(x=[1.0, 2.0], bar_y=1.0, dot_x=1.0, dot_bar_y=0.0)
array([ 6., 12.])
>>> grad(grad(lambda x: x * x * x))(2.0)
12.0
"""

from hawk.diff.functions import grad, hessian, jacobian, value_and_grad
from hawk.diff.kernels import jvp, vjp
from hawk.math import stop_gradient

__all__ = ["grad", "hessian", "jacobian", "jvp", "stop_gradient", "value_and_grad", "vjp"]
