"""Shrinking a model to the fewest nodes that still fail, fall back or go wrong in the same way."""
