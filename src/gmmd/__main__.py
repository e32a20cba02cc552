"""`python -m gmmd`."""

from gmmd.cli import main

raise SystemExit(main())
