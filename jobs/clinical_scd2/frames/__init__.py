"""Columns and DataFrames that several steps build: no I/O, no clock."""
