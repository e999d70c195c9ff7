"""Delta tables by name, the engines that read and write them, and the files of a run."""
