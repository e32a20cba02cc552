"""Distances and kernel values, a tile at a time, on any device."""
