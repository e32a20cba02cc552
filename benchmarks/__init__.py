"""Measures gmmd's level, power, coverage, speed and memory: `python -m benchmarks --help`."""
