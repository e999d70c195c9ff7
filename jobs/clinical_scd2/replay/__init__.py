"""Replays the ledger, to give each study's values on each day."""
