"""Sweeps: run every combination of some scenario settings."""
