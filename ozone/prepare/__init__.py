"""From settings to the training rows and the season that is warmed."""
