"""The patient view."""
