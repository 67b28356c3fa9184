"""Functions from IR to IR. None changes a result's bits, and each takes linear time."""
