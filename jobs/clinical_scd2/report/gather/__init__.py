"""From DataFrames to a Report."""
