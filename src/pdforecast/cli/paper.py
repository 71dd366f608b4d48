"""The commands that repeat the paper."""
