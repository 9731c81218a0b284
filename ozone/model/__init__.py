"""The statistical model: regressions at the monitors, the network and its calibration."""
