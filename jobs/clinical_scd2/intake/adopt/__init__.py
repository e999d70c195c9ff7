"""Adopts another tool's Type 2 table as the past."""
