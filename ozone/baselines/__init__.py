"""Simpler methods to hold the networks against."""
