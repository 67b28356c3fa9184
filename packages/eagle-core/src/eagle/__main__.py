"""`python -m eagle`."""

from eagle.cli import main

raise SystemExit(main())
