"""Converting a CPM checkpoint and its vocabulary to a model folder."""
