"""Builds the columns and DataFrames that several steps need, with no I/O and no clock."""
