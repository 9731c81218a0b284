"""Weather-adjusted trends, and the sensitivity to heat year by year."""
