"""Starts the engines on one machine: Sail, and Spark with its Java, jars and settings."""
