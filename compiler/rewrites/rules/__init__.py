"""One rewrite to a file. `catalogue.py` finds them."""
