"""States of the master."""
