"""What `hawk.kernels` hands down to `hawk.math`, which lies below it and may not import it."""

from collections.abc import Callable
from typing import Any

#: `hawk.kernel`. Outside a kernel, a special function runs its own routine as a kernel.
make_kernel: Callable[..., Any]
