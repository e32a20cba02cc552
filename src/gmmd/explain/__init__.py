"""The follow-ups to a test: pairs, columns, equivalence, the witness and the numbers behind the pictures."""
