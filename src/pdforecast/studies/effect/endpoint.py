"""The outcomes to read for a finished trial. Its endpoint may be any column, since no analysis needs a range."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pdforecast.data.cohort import Cohort
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.scales import USUAL, outcomes_of
from pdforecast.errors import InputError
from pdforecast.readers.outcomes import parse_outcome
from pdforecast.studies.effect.options import EffectOptions
from pdforecast.studies.trial.endpoint import outcomes_in_play

_FARTHEST = 12  # interquartile ranges from the median


def effect_outcomes(outcomes: Outcomes, options: EffectOptions) -> tuple[Outcomes, str]:
    """As `outcomes_in_play`, but without the usual ones where nothing needs them."""
    if outcomes == USUAL and options.model is None and (options.endpoint or options.milestone):
        outcomes = outcomes_of([])
    if options.endpoint and not set(options.endpoint) & set(":+") and not options.milestone:
        with suppress(InputError):
            return outcomes_in_play(outcomes, options)
        column = replace(parse_outcome(f"{options.endpoint}:0:1"), best=-np.inf, worst=np.inf)
        return outcomes_of([*outcomes, column]), column.name
    return outcomes_in_play(outcomes, options)


def require_plausible(cohort: Cohort, outcome: Outcome) -> None:
    """A range would have caught a code such as 999."""
    scores = cohort.visits.score(outcome)
    lower, median, upper = np.nanpercentile(scores, [25, 50, 75])
    for row in np.flatnonzero(np.abs(scores - median) > _FARTHEST * (upper - lower or np.inf))[:1]:
        raise InputError(
            f"Patient {cohort.patients.index[cohort.visits.patient[row]]!r} has {outcome.name} {scores[row]:g} at "
            f"month {cohort.visits.month[row]:g}, where most have {lower:g} to {upper:g}. If it is a code, list it "
            f"in --missing. If it is real, give the range: --endpoint {outcome.name}:BEST:WORST."
        )
