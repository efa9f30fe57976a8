"""Tournaments: rank strategies by their gain over truthful bidding."""
