"""Takes in the workbooks that people send."""
