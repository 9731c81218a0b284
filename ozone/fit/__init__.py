"""The model, its training on Dask, and the baselines."""
