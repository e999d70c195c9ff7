"""Holds large sums back for a second person, and takes in that person's decision."""
