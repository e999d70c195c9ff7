"""Reads a master that is a table of changes."""
