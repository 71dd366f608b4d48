"""From the rows of any clinical format to validated visits and baseline covariates."""
