"""Weather from grids and stations, and its join with the monitors."""
