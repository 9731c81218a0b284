"""From fitted models to the response to warming, with its intervals and its support."""
