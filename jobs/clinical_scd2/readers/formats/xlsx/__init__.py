"""Reads .xlsx and .xlsm files with openpyxl's readers of workbooks, styles and worksheets.

They are called one by one, because `load_workbook` drops what decides whether a cell may be trusted: it cannot tell
an uncalculated formula from a blank, finds no sheets in strict files, and fails on faults in charts and filters.
"""
