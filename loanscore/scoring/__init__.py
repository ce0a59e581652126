"""Compiled models: their raw outputs, exact Shapley values and calibration."""
