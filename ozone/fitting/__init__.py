"""From places, dates and weather to fitted quantile models, and back from disk."""
