"""What running a model shows: `timing`, `accuracy`, `sensitivity`, the values of `tensors`, and `comparison`."""
