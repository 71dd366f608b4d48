"""Outcomes as users name them: `moca`, `II+III`, or any column with its range, as in `mmse:30:0`."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pdforecast.data.cohort import DBS, LEDD
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.scales import KNOWN, NUMERALS, PARTS, TOTAL, USUAL, outcomes_of, sum_of
from pdforecast.errors import InputError
from pdforecast.readers.columns import role_of
from pdforecast.readers.names import key

_RESERVED = (TOTAL, "average", "history", "source")  # these mean something else in tables and criteria
_NUMBERED = {key(name): part for part, numeral in NUMERALS.items() for name in (numeral, part[-1])}


def parse_outcomes(asked: Sequence[str]) -> Outcomes:
    return outcomes_of(map(parse_outcome, asked)) if asked else USUAL


def parse_outcome(text: str) -> Outcome:
    if ":" in text:
        return _declared(text)
    if key(text) == TOTAL:
        return USUAL[TOTAL]
    names = [_known_name(word) for word in re.split("[+,]", text)]
    if len(names) == 1 and names[0] in KNOWN:
        return KNOWN[names[0]]
    if len(set(names) & set(PARTS)) == len(names):
        return sum_of(names)
    raise InputError(
        f"{text!r} is not a known outcome. Give one of {', '.join(KNOWN)}, {TOTAL} or a sum of different parts such as "
        "updrs_2+updrs_3, or name a column with its best and worst score, as in mmse:30:0."
    )


def outcome_name(text: str, outcomes: Outcomes, subject: str) -> str:
    """The one of `outcomes` that a user calls `text`. `subject` opens the message if there is none."""
    names = {outcome.name.casefold(): outcome.name for outcome in outcomes}
    with suppress(InputError):
        if name := names.get(text.strip().casefold()) or names.get(parse_outcome(text).name.casefold()):
            return name
    raise InputError(f"{subject} {text!r}. Choose from {', '.join(names.values())}.")


def _known_name(word: str) -> str:
    return _NUMBERED.get(re.sub("^parts?", "", key(word))) or (role_of(word.strip()) or ("",))[0]


def _declared(text: str) -> Outcome:
    try:
        name, *ends = (word.strip() for word in text.rsplit(":", 2))
        best, worst = map(float, ends)
    except ValueError:
        raise InputError(f"Cannot read the outcome {text!r}. Write NAME:BEST:WORST, as in mmse:30:0.") from None
    if not key(name) or best == worst or not math.isfinite(best - worst):
        raise InputError(f"The outcome {text!r} needs a name and two different numbers, as in mmse:30:0.")
    role = (role_of(name) or ("",))[0]
    if key(name) in _RESERVED or role not in ("", LEDD, DBS, *KNOWN):
        raise InputError(
            f"{name!r} means something else here, so it cannot name an outcome. Give another name, and say which "
            f"column it is: --outcome score:{best:g}:{worst:g} --columns score={name}."
        )
    known = KNOWN.get(role)
    if known and (worst > best) != (known.sign > 0):
        raise InputError(f"In {text!r} the ends are the wrong way round: {known.label} is best at {known.best:g}.")
    if known and key(name) == key(role):
        same = (best, worst) == (known.best, known.worst)
        return known if same else replace(known, best=best, worst=worst, step=None, threshold=None, subject="")
    own = role if key(name) == key(role) else name
    return Outcome(
        own, name, best, worst, medicated=bool(known and known.medicated), unit=known.unit if known else "units"
    )
