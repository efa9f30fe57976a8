"""Scenario files: their schema, loading and the bundled ones."""
