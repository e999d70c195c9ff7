"""Holds the rules for one cell, in plain Python: no Spark, no I/O, no clock."""
