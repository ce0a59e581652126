"""The one reader and the one writer of tables, for training, scoring and batch requests."""
