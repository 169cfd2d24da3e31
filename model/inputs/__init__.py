"""Values for a model's inputs: read from files, or generated from what the graph needs."""
