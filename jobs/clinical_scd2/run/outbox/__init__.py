"""Writes the outbox: the folder from which people without a command line learn what became of their files."""
