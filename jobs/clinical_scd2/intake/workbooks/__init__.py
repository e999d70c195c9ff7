"""Change workbooks."""
