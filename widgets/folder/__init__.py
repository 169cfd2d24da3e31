"""A folder of models: the map of its parts, whether it fits, and how it generates."""
