"""Checks a new state of the master by rules 9 and 10. `states.py` lists the checks in their order."""
