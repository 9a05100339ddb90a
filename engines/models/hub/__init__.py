"""Finding and downloading a model's files."""
