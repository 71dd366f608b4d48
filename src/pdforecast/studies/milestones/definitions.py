"""Milestones as users write them: `updrs_2>=13`, `updrs_3+5 confirmed`, or several joined by `or`."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.scales import HOEHN_YAHR, KNOWN, MOCA, MOTOR, PARTS, SCHWAB_ENGLAND
from pdforecast.errors import InputError
from pdforecast.readers.outcomes import outcome_name

MOST_CONDITIONS = 100
_NUMBER = r"\d*\.?\d+"
_LEVEL = re.compile(rf"(.+?)\s*([<>]=?)\s*(-?{_NUMBER})")
_RISE = re.compile(rf"(.+)([+-])\s*({_NUMBER})")
_CONFIRMED = re.compile(r"[\s:(]+confirmed\)?$", re.I)
_USUAL = {
    PARTS[0]: [">=11"],
    PARTS[1]: [">=13"],
    MOTOR: [">=33", "+5 confirmed"],
    PARTS[3]: [">=1"],
    MOCA: ["<=25"],
    HOEHN_YAHR: [">=3"],
    SCHWAB_ENGLAND: ["<80"],
}


class Condition(NamedTuple):
    outcome: Outcome
    sign: str  # a comparison for a level, or + or - for a change from the origin
    amount: float
    confirmed: bool  # it must hold at the next examination too

    @property
    def is_change(self) -> bool:
        return self.sign in "+-"

    def __str__(self) -> str:
        label, amount = self.outcome.label, f"{self.amount:g}"
        words = {">=": "of {} or more", ">": "above {}", "<=": "of {} or less", "<": "below {}", "+": "up by {}"}
        text = f"{label} {words.get(self.sign, 'down by {}').format(amount)}"
        if (self.outcome, self.sign, self.amount) == (KNOWN[PARTS[3]], ">=", 1):
            text = "First motor complication"
        return text + ", confirmed" * self.confirmed


class Milestone(NamedTuple):
    """It is reached when the first of its conditions is met."""

    text: str  # as it was given
    conditions: tuple[Condition, ...]

    @property
    def label(self) -> str:
        return ", or ".join(map(str, self.conditions))

    @property
    def outcomes(self) -> list[str]:
        return list(dict.fromkeys(condition.outcome.name for condition in self.conditions))


def parse_milestones(texts: str | Sequence[str], outcomes: Outcomes) -> list[Milestone]:
    """Those given, or else the usual ones for these outcomes."""
    texts = list(dict.fromkeys([texts] if isinstance(texts, str) else texts)) or list(_usual(outcomes))
    parts = [re.split(r"\s+or\s+|\|", text, flags=re.I) for text in texts]
    if (count := sum(map(len, parts))) > MOST_CONDITIONS:
        raise InputError(f"The milestones have {count} conditions. Give at most {MOST_CONDITIONS}.")
    return [
        Milestone(text, tuple(_condition(part, outcomes) for part in own))
        for text, own in zip(texts, parts, strict=True)
    ]


def usual_worsening(outcome: Outcome) -> float:
    """Its threshold, or else a tenth of its range."""
    return outcome.threshold or float(f"{abs(outcome.worst - outcome.best) / 10:.1g}")


def _usual(outcomes: Outcomes) -> Iterator[str]:
    """An outcome without a usual milestone gets a confirmed worsening."""
    for name, outcome in outcomes.separate.items():
        size = usual_worsening(outcome)
        is_usual = name in _USUAL and KNOWN[name].limits == outcome.limits
        yield from (name + rule for rule in (_USUAL[name] if is_usual else [f"{outcome.sign * size:+g} confirmed"]))


def _condition(text: str, outcomes: Outcomes) -> Condition:
    rule, confirmed = _CONFIRMED.subn("", text.strip().replace("≥", ">=").replace("≤", "<=").replace("−", "-"))
    found = _LEVEL.fullmatch(rule) or _RISE.fullmatch(rule)
    if not found or re.search(r"[<>]|\d\s+and\s", found[1]):
        raise InputError(
            f"Cannot read the milestone {text!r}. Write a level such as updrs_2>=13 or a rise such as updrs_3+5, in "
            'quotes. "confirmed" may follow either, and only "or" joins several.'
        )
    outcome = outcomes[outcome_name(found[1], outcomes, f"In the milestone {text!r}, the model does not forecast")]
    condition = Condition(outcome, found[2], float(found[3]), bool(confirmed))
    _check(condition, text)
    return condition


def _check(condition: Condition, text: str) -> None:
    outcome, (lowest, highest) = condition.outcome, condition.outcome.limits
    if (condition.sign[0] in ">+") != (outcome.sign > 0):
        way = "rises: use >=, > or +" if outcome.sign > 0 else "falls: use <=, < or -"
        raise InputError(f"The milestone {text!r} is an improvement. {outcome.label} is worse when it {way}.")
    distance = condition.amount if condition.is_change else outcome.sign * (condition.amount - outcome.best)
    if not 0 < distance + 1e-9 * (condition.sign in ("<", ">")) <= highest - lowest:
        raise InputError(
            f"The milestone {text!r} is met by everybody or by nobody, since {outcome.label} runs from {lowest:g} to "
            f"{highest:g}. Give a number between them."
        )
