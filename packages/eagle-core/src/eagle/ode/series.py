"""The series that a solve writes. The kernel has their times first, and a user their components."""

import numpy as np

from eagle.ode.slots import WHO
from eagle.plans.calls import require_memory
from hawk.arrays import transfers
from hawk.ir import Array, Slot
from hawk.running import Checked, Job


def blank_series(slot: Slot, length: int, checked: Checked) -> Array:
    """Allocates a series as the kernel sees it, which is contiguous as the user does."""
    shape, dtype = (*slot.shape, length, checked.samples), checked.dtype_of(slot)
    what, remedy = "states", "give fewer times in t_eval"
    if "events" in slot.name:
        what, remedy = "events", "record fewer, as by eagle.ode.Event(g, keep=100)"
    what = f"{length:,} {what} of each of {checked.samples:,} samples"
    require_memory(WHO, what, [(*shape, dtype.itemsize)], remedy)
    return np.moveaxis(transfers.empty(checked.device, shape, dtype, checked.like), -2, 0)


def series_output(job: Job, name: str, length: int) -> object:
    """Gives the first so many items of a series, as the user sees them."""
    whole = job.arguments.arrays[name]
    part = np.moveaxis(whole[:length], 0, -2)
    return job.exported(part, must_copy=length < len(whole))
