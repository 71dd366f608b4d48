"""Which analytes go with severity and progression, and whether assays improve forecasts."""
