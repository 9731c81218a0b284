"""The errors that `models` raises. They are apart so that catching them does not load torch."""


class ModelError(ValueError):
    """A network cannot be described, fitted or loaded as asked. The message says why.

    It is a ValueError, which is what scikit-learn's users catch for bad input.

    Examples
    --------
    >>> import ozone
    >>> try:
    ...     ozone.NetworkRegressor(depth=0).fit([[0], [1]], [0, 1])
    ... except ozone.ModelError as error:
    ...     print(error)
    depth must be a whole number of at least 1, not 0.
    """


class DivergenceError(ModelError):
    """Training blew up, so the network's predictions would mean nothing."""
