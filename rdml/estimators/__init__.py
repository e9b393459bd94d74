"""Estimators: validation, tuning and fitted state."""
