"""One run: wiring the roles, progress, checkpoints and the choice of backend."""
