"""Doubt about each label, and accounts of how labels went wrong."""
