"""One module for each command, with ``add_arguments`` and ``execute``."""
