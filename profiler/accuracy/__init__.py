"""Whether a provider's answers are right, and where they go wrong."""
