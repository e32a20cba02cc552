"""From a summary to estimates, p-values and intervals. Nothing here touches a tile."""
