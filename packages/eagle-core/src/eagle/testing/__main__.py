"""`python -m eagle.testing TARGET`."""

from eagle.testing import cases
from hawk.testing import main

raise SystemExit(main("python -m eagle.testing", cases()))
