"""The one reader of users' grids: weather, warming fields and population rasters."""
