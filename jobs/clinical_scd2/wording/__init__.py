"""Findings and results as sentences and tables."""
