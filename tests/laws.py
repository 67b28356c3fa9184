"""What the tests of the distributions share: a kernel for a call, and a test of its draws' law."""

import functools

import numpy as np
import pytest
from scipy import stats

import hawk
from hawk import Index, Param  # noqa: F401 (a kernel's text sees them)

N = 400_000
# The seeds are fixed, so a right sampler stays above this for good.
UNLIKELY = 1e-4
QUANTILES = np.array([2e-5, 2e-4, 2e-3, *np.linspace(0.02, 0.98, 49), 0.998, 0.9998, 0.99998])


@functools.cache
def drawing(call, parameters=""):
    return hawk.kernel(f"def f(seed: Param[Index], {parameters}):\n g = rng(seed)\n return {call}")


def fit(values, law, edges):
    """The p-value of the counts in the bins that `edges` close."""
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    return stats.chisquare(counts, np.diff([0, *law.cdf(edges), 1]) * len(values)).pvalue


def fit_anywhere(values, law, edges=None):
    """As `fit`, at those of the edges, or of the law's quantiles, that leave no bin near empty."""
    assert not np.isnan(values).any()
    kept, below = [], 0
    for edge in np.unique(law.ppf(QUANTILES) if edges is None else edges):
        share = law.cdf(edge)
        if min(share - below, 1 - share) * len(values) > 5:
            kept, below = [*kept, edge], share
    assert kept
    return fit(values, law, np.array(kept))


def slow_but(first, items):
    """The items as cases of a test, of which only the `first` are in the default run."""
    return [x if x in first else pytest.param(x, marks=pytest.mark.slow) for x in items]
