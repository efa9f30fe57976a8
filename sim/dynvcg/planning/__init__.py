"""The linear programme over occupancy measures."""
