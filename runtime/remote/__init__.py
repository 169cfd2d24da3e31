"""Runtimes on other machines, reached through the system's OpenSSH client.

`ssh` and `shells` start a Python there, and `link` talks to it. That Python runs `agent`, `store` and `search`, which
are sent with each connection and need only the standard library. `transport` is what a worker uses, and `machines`
adds a machine and clears its cache.
"""
