"""The stages of a run before `publish`. They write only under `runs/`."""
