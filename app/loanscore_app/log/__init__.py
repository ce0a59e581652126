"""The decision log: every answer, durable before it is sent."""
