"""A reference, and what is kept to watch later rows against it. See docs/drift.md and docs/monitor.md."""
