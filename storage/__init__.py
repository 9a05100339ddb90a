"""What the app keeps on disk, and the files that it imports and exports."""
