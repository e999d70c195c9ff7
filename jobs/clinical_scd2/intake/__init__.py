"""Take in: each part checks one kind of input and returns what it took and what it found."""
