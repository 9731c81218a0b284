"""Scores on held-out data, and the paper's Huber simulation."""
