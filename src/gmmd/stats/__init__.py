"""From a summary to estimates, p-values and intervals. No row can be reached from here."""
