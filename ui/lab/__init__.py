"""The Lab tab, and the token view, lens and presets that the chat borrows from it."""
