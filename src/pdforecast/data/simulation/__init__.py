"""Simulated cohorts with known truth, shaped like the observational studies of early Parkinson's disease."""
