"""Values for a model's inputs. Others use `loading` to read the user's files, and `generation` for the rest.

`samples` goes through a folder of them, and `recipe` says how an image is prepared.
`needs` also lists which of an operator's inputs are its parameters.
"""
