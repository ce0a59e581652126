"""Scoring with no service: files, data frames and back-tests."""
