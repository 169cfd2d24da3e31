"""Rewrites that cure a cause, one to a file."""
