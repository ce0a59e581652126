"""The defaults and losses that are still to come from the open loans in the log."""
