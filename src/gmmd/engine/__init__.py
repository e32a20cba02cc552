"""From rows and bins to a summary of sums. Nothing here knows of p-values."""
