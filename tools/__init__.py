"""What a clone needs and the wheel does not."""
