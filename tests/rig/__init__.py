"""A CUDA device for machines that have none.

The real cuda-python bindings call a stand-in `libcuda.so.1` (`library`), behind which a model of
the driver (`driver`) enforces the documented rules and an interpreter (`ptx`) runs the kernels.
`arrays` stands in for CuPy, and `assembler` asks NVIDIA's own tools what they make of a kernel.
With the variable `TEST_ON_GPU` set, the machine's own driver takes the model's place (`hardware`).
"""

import os
import sys

IS_REAL = bool(os.environ.get("TEST_ON_GPU"))

#: Why the rig cannot work on this machine, for a test to skip with. None where it can.
UNAVAILABLE = None if IS_REAL or sys.platform == "linux" else "the stand-in driver needs Linux"

if IS_REAL:
    from rig.hardware import install as install
    from rig.hardware import machine as machine
elif not UNAVAILABLE:
    from rig.library import install as install
    from rig.machine import machine as machine
