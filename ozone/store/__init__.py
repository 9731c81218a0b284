"""Every stored format, its upgrades, and publishing a folder whole."""
