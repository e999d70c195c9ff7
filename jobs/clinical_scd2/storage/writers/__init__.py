"""How each engine writes a Delta table."""
