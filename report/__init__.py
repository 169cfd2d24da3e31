"""The report document and its exported forms."""
