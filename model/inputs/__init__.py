"""Values for a model's inputs. Others use `loading` to read the user's files, and `generation` for the rest.

`samples` goes through a folder of them, `recipe` says how an image is prepared, and `pairing` gives one model's values
to another. `needs` also lists which of an operator's inputs are its parameters.
"""
