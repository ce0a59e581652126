"""Numbers, dates and words as people write them, one value at a time."""
