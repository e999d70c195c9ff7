"""Reads CSV and Excel exports of the whole master."""
