"""Several runs side by side. Others use `view.ComparisonView`, and `account_view` for where outputs go wrong."""
