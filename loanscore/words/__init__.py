"""The words by which columns are known."""
