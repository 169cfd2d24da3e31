"""Entry points: the command line, the main window, background jobs and settings."""
