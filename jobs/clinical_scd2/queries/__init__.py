"""Answers questions about a dimension, from one `Published` pair of ledger and history."""
