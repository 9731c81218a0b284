"""Dask clusters, the cache, and writing folders whole."""
