"""Spark on one machine: Java, jars and settings."""
