"""Thumbs and comments that visitors choose to send to the demo's owner."""
