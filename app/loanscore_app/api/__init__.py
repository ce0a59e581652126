"""The HTTP interface. Its routes hold no scoring logic."""
