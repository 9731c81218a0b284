"""Joining monitors to the weather."""
