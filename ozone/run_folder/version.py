"""The run folder's format.

Version 3 maps every cell that the region touches, and adds each month's mean and the error of
interpolation. Version 2 added ``data/``, the design values and the humidity scenarios, and averaged
the days above the standard over all years' weather. Earlier versions open as they are.
"""

FORMAT_VERSION = 3
