"""Generating text with a folder's language model, and timing the steps of a pipeline."""
