"""What a run says about each monitor: slopes, response curves and the fourth-highest day."""
