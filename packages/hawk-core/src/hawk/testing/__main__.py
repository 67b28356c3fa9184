"""`python -m hawk.testing TARGET`."""

from hawk.testing import cases, main

raise SystemExit(main("python -m hawk.testing", cases()))
