"""Rendering: the finding, the figures, the rasters and the page."""
