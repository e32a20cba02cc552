"""The room that reads: every kind of input becomes a `Source` of chunks. pandas and Arrow load on first need."""
