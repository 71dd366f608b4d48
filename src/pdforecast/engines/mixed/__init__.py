"""Mixtures of mixed-effects Gaussian processes, fitted through a Kalman filter."""
