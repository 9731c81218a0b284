"""Which fits a run needs, training them on Dask, and keeping them."""
