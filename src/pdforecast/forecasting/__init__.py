"""From point forecasts to a calibrated, saveable forecaster."""
