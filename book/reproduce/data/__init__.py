"""Locate, read, describe, damage and split the data sets."""
