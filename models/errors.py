"""The errors that `models` raises."""


class ModelError(ValueError):
    """A network cannot be described, fitted or loaded as asked.

    It is a ValueError, which is what scikit-learn's users catch for bad input.
    """


class DivergenceError(ModelError):
    """Training blew up, so the network's predictions would mean nothing."""
