"""Reads .xlsx and .xlsm files in one pass over their XML.

openpyxl and calamine drop what decides whether a cell may be trusted: neither tells an uncalculated
formula from a blank, and openpyxl finds no sheets in strict files. The tests compare this reader with openpyxl.
"""
