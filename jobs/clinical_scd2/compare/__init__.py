"""Compare: what the replay expires, inserts and preserves in the stored history."""
