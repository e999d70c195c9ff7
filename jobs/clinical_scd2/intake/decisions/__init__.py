"""Takes in what people decide about inputs that are already in the ledger."""
