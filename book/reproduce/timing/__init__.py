"""The functions that make the tables of time and memory."""
