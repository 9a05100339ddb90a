"""Child processes that end when the app does."""
