"""Learn when loans end: the curve of the training years, and what the economy does to it."""
