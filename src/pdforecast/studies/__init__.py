"""Studies of a cohort or a forecaster. Each returns tables and draws nothing."""
