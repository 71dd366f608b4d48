"""A cohort, on which the commands run as jobs."""
