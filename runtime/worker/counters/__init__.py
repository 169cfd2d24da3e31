"""The counters of memory and energy that a process can read without an administrator's rights.

`base` is the interface, which has one file for each system and one for NVIDIA's driver. Tasks use `meter`.
"""
