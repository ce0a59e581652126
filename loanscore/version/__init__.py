"""A version and its parts, and what its models say of an application."""
