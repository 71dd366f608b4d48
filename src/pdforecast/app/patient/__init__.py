"""One patient, whose visits are typed or pasted."""
