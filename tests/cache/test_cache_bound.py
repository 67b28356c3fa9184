"""A sweep over a closure's number does not fill the disk."""

import numpy as np
import pytest

from eagle.ode import solve


@pytest.mark.slow
def test_solves_beside_a_large_constant_table_stay_within_the_bound(tmp_path, monkeypatch):
    monkeypatch.setenv("HAWK_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HAWK_CACHE_SIZE", "3MB")
    rates = np.linspace(1, 2, 100_000)
    for k in range(1, 11):
        solution = solve(lambda t, y, k=k: [k * rates[int(y[0]) % 2]], (0, 0.01), [0.0])
        np.testing.assert_allclose(solution.y_final, 0.01 * k)
        assert 0 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 3e6
    assert len(list(tmp_path.iterdir())) < 10
