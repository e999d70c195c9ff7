"""What a table says of itself: its commits, properties and size."""
