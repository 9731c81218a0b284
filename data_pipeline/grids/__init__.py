"""Reading NetCDF files and rasters: weather, warming and population."""
