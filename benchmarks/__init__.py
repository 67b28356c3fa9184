"""Speed beside other tools, in one run and on the same inputs: `python -m benchmarks`."""
