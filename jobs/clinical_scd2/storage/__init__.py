"""Delta tables by name, and the folders of runs."""
