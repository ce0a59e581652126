"""Whether the service is well, and whether its model still fits the applicants."""
