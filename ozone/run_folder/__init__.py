"""A saved run, and every format that it is stored in."""
