"""Presenting a saved run: its finding, figures, rasters and report."""
