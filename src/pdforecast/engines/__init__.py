"""The numerical machinery that models are built on."""
