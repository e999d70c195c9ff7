"""Proposes a configuration for a master that has none yet, for `scd2 init`."""
