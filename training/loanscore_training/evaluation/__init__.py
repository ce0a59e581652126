"""How well models do on rows that they were not fitted on."""
