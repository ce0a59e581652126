"""The validation report: one self-contained HTML file."""
