"""What every part shares. No Spark."""
