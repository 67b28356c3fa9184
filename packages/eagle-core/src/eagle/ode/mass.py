"""Reads a constant mass matrix, and brings the constraints that it hides into rows of their own."""

from typing import Any, NamedTuple, Self

import numpy as np

from eagle.ode.arguments import State
from eagle.ode.linear.dependences import dependent_rows
from eagle.ode.slots import WHO
from eagle.plans.inspection import to_numpy
from hawk.errors import BadType, BadValue
from hawk.ir import Array


class Mass(NamedTuple):
    """The entries of the matrix that are not 0, in a form by which its solver is found again."""

    width: int
    places: bytes
    values: bytes
    #: That of the precision in which it was given.
    eps: float

    @classmethod
    def of(cls, given: Any, state: State) -> Self | None:
        """Reads the argument `mass`. The identity is none."""
        if given is None:
            return None
        matrix, width = _as_matrix(given, state), state.components
        if matrix.shape != (width, width):
            hint = "; for a diagonal, write np.diag(mass)" if matrix.shape == (width,) else ""
            raise BadValue(
                f"{WHO}: mass has the shape {matrix.shape}, but y0 has {width} components; give "
                f"one ({width}, {width}) matrix for all the samples{hint}"
            )
        if not np.isfinite(matrix).all():
            raise BadValue(f"{WHO}: mass holds NaN or inf; give finite numbers")
        if state.is_complex:
            matrix = np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])
        places, width = np.flatnonzero(matrix), state.width
        if len(places) == width and (matrix.diagonal() == 1).all():
            return None
        eps = np.finfo(matrix.dtype if matrix.dtype == np.float32 else np.float64).eps
        return cls(width, places.tobytes(), matrix.flat[places].astype(float).tobytes(), float(eps))

    def separated(self) -> tuple[Array, Array]:
        """Gives the matrix with zeros for its dependent rows, and the mixture that clears them."""
        matrix = np.zeros((self.width, self.width))
        matrix.flat[np.frombuffer(self.places, np.intp)] = np.frombuffer(self.values)
        is_dependent, mixtures = dependent_rows(matrix, self.eps)
        mixture = np.eye(self.width)
        matrix[is_dependent], mixture[is_dependent] = 0, mixtures
        return matrix, mixture


def _as_matrix(given: Any, state: State) -> Array:
    remedy = "give a constant matrix, and move what varies into f"
    if callable(given):
        raise BadType(f"{WHO}: mass is a function; {remedy}")
    if getattr(given, "requires_grad", False):
        raise BadValue(f"{WHO}: mass requires a gradient, which would be lost; {remedy}")
    try:
        matrix = np.asarray(to_numpy(given.toarray() if hasattr(given, "toarray") else given))
    except Exception as error:  # another library's array may raise anything
        raise BadType(f"{WHO}: mass cannot be read ({error}); {remedy}") from None
    if matrix.dtype.kind not in ("biufc" if state.is_complex else "biuf"):
        raise BadType(f"{WHO}: mass holds {matrix.dtype}; give a matrix of real numbers")
    return matrix
