"""The outcomes that pdforecast knows: the MDS-UPDRS, and the scales that are used beside it."""

from collections.abc import Iterable

from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.errors import InputError

PARTS = ("updrs_1", "updrs_2", "updrs_3", "updrs_4")
MOTOR, TOTAL = PARTS[2], "total"
NUMERALS = dict(zip(PARTS, ("I", "II", "III", "IV"), strict=True))
MOCA, HOEHN_YAHR, SCHWAB_ENGLAND, TREMOR, PIGD = "moca", "hoehn_yahr", "schwab_england", "tremor", "pigd"

# Thresholds are minimal clinically important worsenings. docs/outcomes.md gives their sources.
_SCALES = (
    Outcome(PARTS[0], "Part I", 0, 52, 1, 2.45, subject="non-motor daily living"),
    Outcome(PARTS[1], "Part II", 0, 52, 1, 2.51, subject="motor daily living"),
    Outcome(PARTS[2], "Part III", 0, 132, 1, 4.63, medicated=True, subject="motor examination"),
    Outcome(PARTS[3], "Part IV", 0, 24, 1, 0.8, subject="motor complications", blank_is_best=True),
    Outcome(MOCA, "MoCA", 30, 0, 1, subject="cognition"),
    Outcome(HOEHN_YAHR, "Hoehn and Yahr", 0, 5, medicated=True, unit="stages"),
    Outcome(SCHWAB_ENGLAND, "Schwab and England", 100, 0, subject="independence", unit="percentage points"),
    Outcome(TREMOR, "Tremor", 0, 4, medicated=True, subject="mean of its items"),
    Outcome(PIGD, "PIGD", 0, 4, medicated=True, subject="mean of its items"),
)
KNOWN = {outcome.name: outcome for outcome in _SCALES}
_SUM_THRESHOLDS = {"I+II": 4.7, "II+III": 4.2, "I+II+III": 5.2, "I+II+III+IV": 6.3}


def sum_of(names: Iterable[str]) -> Outcome:
    """Of those parts of the MDS-UPDRS."""
    parts = tuple(sorted(names))
    numerals = "+".join(NUMERALS[part] for part in parts)
    name, label = (TOTAL, f"Total {numerals}") if parts == PARTS[:3] else ("+".join(parts), f"Parts {numerals}")
    worst = sum(KNOWN[part].worst for part in parts)
    return Outcome(name, label, 0, worst, 1, _SUM_THRESHOLDS.get(numerals), MOTOR in parts, parts)


def outcomes_of(asked: Iterable[Outcome]) -> Outcomes:
    """Those outcomes, each once, with the parts that their sums need."""
    reported = tuple(dict.fromkeys(asked))
    scored = tuple(
        dict.fromkeys(each for outcome in reported for each in [KNOWN[part] for part in outcome.parts] or [outcome])
    )
    names = [outcome.name.casefold() for outcome in scored]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"The outcome {name} is given with two ranges. Give it once.")
    return Outcomes(reported, scored)


USUAL = outcomes_of([*(KNOWN[part] for part in PARTS), sum_of(PARTS[:3])])


def main_outcome(outcomes: Iterable[Outcome]) -> Outcome:
    """The one to speak of first: part III if it is among them."""
    return max(outcomes, key=lambda outcome: outcome.name == MOTOR)
