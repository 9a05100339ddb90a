"""Named sets of dials: ours, files of the user's own, and the same settings for other programs."""
