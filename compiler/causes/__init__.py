"""Why nodes are off the fast path: one rule to a file in `rules`, and their answers grouped and ranked."""
