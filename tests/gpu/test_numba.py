"""Numba's arrays on a GPU, and its streams."""

import numpy as np
import pytest
from libraries.library_models import scale

cuda = pytest.importorskip("numba.cuda")
pytestmark = pytest.mark.filterwarnings("ignore:.*Grid size")


@cuda.jit
def count_slowly(x):
    for _ in range(200_000):
        cuda.atomic.add(x, cuda.grid(1), 1.0)


@pytest.mark.parametrize("is_default", [False, True])
def test_a_call_is_behind_numbas_kernel_and_answers_in_its_arrays(is_default):
    stream = 0 if is_default else cuda.stream()
    x = cuda.to_device(np.zeros(32), stream)
    for i in range(1, 4):
        count_slowly[1, 32, stream](x)
        y = scale(x, 2.0)
        assert type(y) is type(x) and (y.copy_to_host() == 400_000 * i).all()
