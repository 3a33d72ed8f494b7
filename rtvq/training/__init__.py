"""Fitting presets inside the running codec."""
