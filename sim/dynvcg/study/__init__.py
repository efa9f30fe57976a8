"""Many runs: tournaments, audits and sweeps."""
