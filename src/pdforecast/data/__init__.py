"""Cohorts, and the cuts in time and by patient that keep forecasts honest."""
