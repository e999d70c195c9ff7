"""Reads a master that comes as files, each the whole master on its date."""
