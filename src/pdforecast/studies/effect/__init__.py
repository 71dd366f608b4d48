"""The effect of treatment in a finished trial."""
