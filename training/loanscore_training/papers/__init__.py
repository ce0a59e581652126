"""Run the two papers as they describe themselves, beside what they published."""
