"""Chunks to a `Schema`, decided once from all the rows, and then to numbers with their labels."""
