"""Measurements of speed, memory and endurance. Run them from the repository root."""
