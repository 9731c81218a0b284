"""From hourly values to daily ones, for monitors and weather stations alike."""
