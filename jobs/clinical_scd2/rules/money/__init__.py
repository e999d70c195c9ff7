"""Holds the rules for an additive cell, numbered as in docs/money.md. Callers set the decimal context `EXACT`."""
