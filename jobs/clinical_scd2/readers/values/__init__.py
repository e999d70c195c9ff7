"""Turns a cell into a value of its column's type."""
