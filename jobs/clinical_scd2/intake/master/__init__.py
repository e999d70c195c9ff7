"""Takes in the states of the master, from its exports or its table."""
