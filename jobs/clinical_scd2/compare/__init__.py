"""Compares a replay with the stored history, to find what is expired, inserted and preserved."""
