"""Rules 9 and 10: what makes a state of the master bad."""
