"""Publish: the only writes to tables."""
