"""The run folder's format.

Version 2 adds ``data/``, the design values and the humidity scenarios, and averages the days above
the standard over all years' weather. Version 1 opens as it is, without them.
"""

FORMAT_VERSION = 2
