"""What running a model shows: `timing`, `accuracy`, the values of `tensors`, and the `comparison` of several runs."""
