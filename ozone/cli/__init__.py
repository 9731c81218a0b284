"""Flags and printing. The commands hold no logic of their own."""
