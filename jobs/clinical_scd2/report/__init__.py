"""The report: `gather` makes a `model.Report` from the queries, and `page` or `workbook` lays it out."""
