"""Documents with their versions and results (`documents`), their folder on disk (`store`), and what joins the two in
the background (`keeper`).
"""
