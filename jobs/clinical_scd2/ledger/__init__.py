"""Record: the append-only table of all inputs, and what its commits add up to."""
