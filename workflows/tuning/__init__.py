"""Making a model faster on one provider. `tuner.tune` is the workflow.

It runs the search of `fix`, and then the same search with the goal in `speed`. That goal's candidates are mixes of the
`moves`: `planning` says which mix comes next, and `bench` checks and times it.
"""
