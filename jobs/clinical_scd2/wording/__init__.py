"""Puts findings and results into sentences and tables."""
