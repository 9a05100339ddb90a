"""Many unruly clients at once, on every protocol."""
