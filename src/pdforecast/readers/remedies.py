"""Remedies that several readers offer."""

from pdforecast.errors import Ask, Remedy

AS_MISSING, WITHOUT_COLUMN = Ask("missing"), Ask("ignore")
"""`Table.refuse` fills these in, with the cell and the column that it stops at."""
ENCODING, NO_ASSAYS = Ask("encoding"), Ask("assays", ["none"])

CORRECT_OR_BLANK = Remedy("Correct it, leave it blank or list it in --missing.", [AS_MISSING])
