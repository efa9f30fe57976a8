"""From a price history to a scenario."""
