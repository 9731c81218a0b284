"""Tables of people and of deaths by county."""
