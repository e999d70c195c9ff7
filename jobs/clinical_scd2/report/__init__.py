"""The history as an HTML page or a workbook."""
