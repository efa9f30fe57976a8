"""Find the policy with the highest long-run average reward."""
