"""Bringing files from servers into the cache."""
