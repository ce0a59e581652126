"""The one place where users' values become numbers."""
