"""Defines a dimension's settings."""
