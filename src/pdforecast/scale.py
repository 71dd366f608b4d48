"""The MDS-UPDRS: its parts, their ranges, and the changes that matter."""

from enum import IntEnum

PARTS = ("updrs_1", "updrs_2", "updrs_3", "updrs_4")
MAXIMA = (52, 52, 132, 24)
MOTOR = PARTS.index("updrs_3")

TOTAL = "total"
"""Parts I + II + III, the endpoint of many trials."""

OUTCOME_PARTS = {**{part: (index,) for index, part in enumerate(PARTS)}, TOTAL: (0, 1, 2)}
OUTCOME_MAXIMA = {name: sum(MAXIMA[part] for part in parts) for name, parts in OUTCOME_PARTS.items()}
LABELS = dict(zip(OUTCOME_PARTS, ("Part I", "Part II", "Part III", "Part IV", "Total I+II+III"), strict=True))

THRESHOLDS = dict(zip(OUTCOME_PARTS, (2.45, 2.51, 4.63, 0.8, 9.59), strict=True))
"""Minimal clinically important worsening (PMID 28218413, 26578041, 30174275). The total's is its parts' sum."""


class Medication(IntEnum):
    """The state in which part III was examined."""

    UNKNOWN = 0
    ON = 1
    OFF = 2
    UNTREATED = 3
