"""The pages, which the worker makes from the queries and the commands. No rule about money lives here."""
