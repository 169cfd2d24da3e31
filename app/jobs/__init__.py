"""Workflows run in child processes, so that the window neither freezes nor dies with them."""
