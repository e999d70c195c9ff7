"""Readers of workbooks and exports. None of them needs Spark."""
