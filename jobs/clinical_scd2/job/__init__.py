"""One task of the DAG, and its protocol."""
