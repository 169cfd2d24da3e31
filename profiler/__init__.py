"""Timeline, memory traffic, roofline, comparison and accuracy."""
