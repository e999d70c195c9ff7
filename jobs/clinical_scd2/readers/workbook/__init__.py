"""Change workbooks: how they are read, and the template."""
