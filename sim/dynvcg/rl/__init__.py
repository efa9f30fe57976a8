"""Bidders' seats for reinforcement learning."""
