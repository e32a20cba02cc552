"""Benchmarks of statistical behaviour, on seeded data."""
