"""Comparisons: play several mechanisms in one market, each with bidders who suit it."""
