"""Who may swap labels with whom: the design, its bins, and their relabellings."""
