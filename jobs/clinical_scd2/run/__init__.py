"""Carries out a run. `steps.py` has the job from top to bottom, and `runner.py` drives it."""
