"""The error that `maps` raises. It is apart so that catching it loads no geographic library."""


class MapError(Exception):
    """A region, polygon, weight or warming input cannot be used. The message says why.

    Examples
    --------
    >>> import ozone
    >>> from maps import Region
    >>> try:
    ...     Region.parse(["Alaska"])
    ... except ozone.MapError as error:
    ...     print(error)
    The region 'Alaska' is outside the 48 contiguous states and DC, which we map.
    """
