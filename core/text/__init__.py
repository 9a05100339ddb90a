"""From generated tokens to text that is safe to show."""
