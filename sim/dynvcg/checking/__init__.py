"""Check that a user's strategy or mechanism gives runs that can be repeated."""
