"""What `scd2 init` can tell of a master that has no configuration yet."""
