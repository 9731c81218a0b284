"""Held-out skill of the networks beside the baselines."""
