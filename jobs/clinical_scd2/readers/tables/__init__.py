"""Reads what workbooks and exports share: headers over several rows, totals, titles and footnotes."""
