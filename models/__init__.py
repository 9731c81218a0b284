"""Arrays in, fitted networks out. Importing this package does not load torch."""
