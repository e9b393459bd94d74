"""The methods that RDML and RD-STL are compared with."""
