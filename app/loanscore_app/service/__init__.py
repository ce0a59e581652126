"""Gives decisions and logs them. It knows no HTTP."""
