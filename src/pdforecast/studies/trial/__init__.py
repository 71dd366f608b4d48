"""How many patients a trial needs, under four designs."""
