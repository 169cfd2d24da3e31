"""One file for each kind of move. Each has an `ORDER`, in which the moves are applied, and `moves(start)`."""
