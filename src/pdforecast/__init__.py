"""Forecasts of Parkinson's disease progression with honest uncertainty."""
