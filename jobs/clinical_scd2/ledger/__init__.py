"""Keeps the append-only table of all inputs, and says what its commits add up to."""
