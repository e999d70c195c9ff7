"""Takes in the inputs. Each part checks one kind, and returns what it took and what it found."""
