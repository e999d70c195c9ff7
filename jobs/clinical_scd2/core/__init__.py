"""Holds what every part shares, with no Spark."""
