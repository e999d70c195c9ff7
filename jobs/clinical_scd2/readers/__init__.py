"""Reads workbooks and exports, with no engine."""
