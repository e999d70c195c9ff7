"""From a cell to a value of its column's type."""
