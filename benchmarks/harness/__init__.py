"""What the benchmarks share: starting servers, the client, and comparing runs."""
