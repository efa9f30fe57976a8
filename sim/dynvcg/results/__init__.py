"""What a run leaves: scores against the true model, the run folder and the report."""
