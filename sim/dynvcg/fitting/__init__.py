"""Estimate a scenario from a price history."""
