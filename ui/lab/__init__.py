"""The Lab tab: sweeps, comparisons and the playground."""
