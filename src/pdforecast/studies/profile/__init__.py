"""A first look at a cohort."""
