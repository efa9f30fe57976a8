"""Oracles: each finds the best allocation of one round, without listing all allocations."""
