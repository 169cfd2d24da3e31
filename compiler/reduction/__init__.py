"""Shrinking a faulty model to the fewest nodes that keep the fault, and taking what is private out of it."""
