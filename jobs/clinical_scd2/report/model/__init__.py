"""What a report says, as plain values. An engine gathers it; the page and the workbook only lay it out."""
