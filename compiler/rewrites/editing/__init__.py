"""What rewrites share: an editable model, and ways to write nodes into it."""
