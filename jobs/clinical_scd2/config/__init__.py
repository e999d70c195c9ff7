"""A dimension's settings."""
