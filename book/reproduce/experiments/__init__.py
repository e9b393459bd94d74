"""The functions that make the tables and figures of results."""
