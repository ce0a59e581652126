"""What users call: the HTTP service and the command line."""
