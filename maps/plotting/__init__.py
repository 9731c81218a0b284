"""Drawing fields as maps."""
