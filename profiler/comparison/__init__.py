"""Runs side by side: `alignment` lines their nodes up, `speed` tells a difference from noise, `results` is the data.

`layers` measures two models against each other layer by layer. `changes` lists what differs between two versions.
"""
