"""The thumbs and comments that visitors send."""
