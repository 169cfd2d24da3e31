"""Views of the compiler's work: the scrubber, each step's changes, headroom and partitions."""
