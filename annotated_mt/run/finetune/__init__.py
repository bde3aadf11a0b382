"""Starting a run from a model that is trained already."""
