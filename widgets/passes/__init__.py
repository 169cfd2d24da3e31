"""Views of the compiler's work. Others use `steps` and `partitions`."""
