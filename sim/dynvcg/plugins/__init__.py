"""Classes chosen by name in a scenario: built in, installed or the user's own."""
