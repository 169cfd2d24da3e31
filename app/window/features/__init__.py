"""Each module or package here has `install(window)`, which the window calls once while it starts.

They are all imported at start-up, so they import heavy libraries and build their widgets only when first needed.
"""
