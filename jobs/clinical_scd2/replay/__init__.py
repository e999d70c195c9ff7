"""Replay: from the ledger to each study's state on each day."""
