"""The `scd2` command."""
