"""The two engines behind one interface, and the choice between them. No other code asks which one runs."""
