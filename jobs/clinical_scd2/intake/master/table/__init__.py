"""Reads a master that is a table: of versions, of dated snapshots, or of changes."""
