"""The commands that make and convert cohorts."""
