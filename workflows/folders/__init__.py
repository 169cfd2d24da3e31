"""A folder as its app runs it: the settings and traps of its config, and mending it into a new folder.

`Analysis` uses `settings` and `traps`. `fix` and `tune` use `mending`, `config_steps` and `limits`.
"""
