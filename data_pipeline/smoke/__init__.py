"""Which site-days had smoke: from NOAA's plumes, or from a user's table."""
