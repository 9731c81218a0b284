"""The package's base error."""


class MapError(Exception):
    """A region, polygon, weight or warming input cannot be used. The message says why."""
