"""Audits: test whether a mechanism is efficient, individually rational and truthful."""
