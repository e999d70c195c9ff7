"""Ask: what can be read from a ledger and its history."""
