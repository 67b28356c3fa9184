"""What a run gives, as flat arrays that can be stored and compared."""

import numpy as np

import eagle


def arrays_of(value, path=()):
    """The leaves of tuples, dicts and simulations, by paths such as `a/0/b`."""
    if isinstance(value, eagle.SimResult):
        value = {**value.state, "finished": value.finished, "sample_steps": value.sample_steps}
    if isinstance(value, tuple):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {"/".join(map(str, path)): np.asarray(value)}
    return {k: a for key in value for k, a in arrays_of(value[key], (*path, key)).items()}


def bits(arrays):
    """All that counts of each: a NaN's sign and payload do not."""

    def of(array):
        if array.dtype.kind == "f":
            array = np.where(np.isnan(array), np.nan, array)
        return array.dtype, array.shape, array.tobytes()

    return {name: of(array) for name, array in arrays.items()}
