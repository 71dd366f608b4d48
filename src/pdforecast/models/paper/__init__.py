"""The networks of Roy et al. (2024), with their preprocessing."""
