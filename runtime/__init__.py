"""Runtimes, providers, the worker and its client."""
