"""Reads the workbooks that people send, and makes their template."""
