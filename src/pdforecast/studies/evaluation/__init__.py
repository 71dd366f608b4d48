"""How well models forecast patients that they never saw."""
