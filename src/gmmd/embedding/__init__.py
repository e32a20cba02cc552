"""What is fitted to the pooled rows: scaling, bandwidths, landmarks and views. No label can be reached from here."""
