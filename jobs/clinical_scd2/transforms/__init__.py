"""The rules as pure functions: DataFrames in and out, no I/O, no clock."""
