"""The command that explains a model."""
