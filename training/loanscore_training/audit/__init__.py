"""Decide which columns and rows a model may learn from. It begins at `audit.audit`."""
