"""One module for each question asked of a saved run."""
