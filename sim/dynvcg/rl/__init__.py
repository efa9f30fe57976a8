"""A bidder's seat for reinforcement learning."""
