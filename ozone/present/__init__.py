"""Presenting a finished run: regional tables, rasters, figures and the report."""
