"""Benchmarks of time and memory, which need a quiet machine."""
