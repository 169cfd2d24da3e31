"""What tuning is asked to do and what it yields, in `results`. The search itself is in `workflows/tuning`."""
