"""The commands that answer research questions."""
