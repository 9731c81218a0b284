"""Weather, and other daily covariates, from tables: of stations, or of the monitors themselves."""
