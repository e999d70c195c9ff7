"""Delta tables, the ledger and the folders of runs."""
