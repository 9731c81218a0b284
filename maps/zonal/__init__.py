"""Means of a field over states, counties and other areas."""
