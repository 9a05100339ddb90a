"""One module or folder for each page of `docs/protocols/`, and what they share."""
