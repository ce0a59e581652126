"""From parsed applications to decisions, with their reasons."""
