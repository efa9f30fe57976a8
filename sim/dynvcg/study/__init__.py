"""Many runs: tournaments, audits, sweeps and comparisons."""
