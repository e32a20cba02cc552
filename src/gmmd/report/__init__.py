"""A comparison in words, as a figure or as a page. Nothing here computes a statistic."""
