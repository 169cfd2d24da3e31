"""Propose a change, apply it to a copy, place it, check it, time it, and keep it if it helps.

`loop.Search` does that, and `judging.Judge` says which of two `candidates` is the better over a list of targets, by the
rules in `weighing`. A single target is the list of one.
"""
