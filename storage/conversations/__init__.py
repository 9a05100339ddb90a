"""Conversations as trees, the database that keeps them, and the files they travel in."""
