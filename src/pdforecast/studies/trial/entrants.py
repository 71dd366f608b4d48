"""The cohort's stand-in for a placebo arm: one entry visit for each patient, and the change that followed."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import t

from pdforecast.arrays import Floats, Ints
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.outcomes import Outcome
from pdforecast.data.splits import random_stream
from pdforecast.data.targets import TRAINING_GAPS, Pairs, horizon_pairs, match_window
from pdforecast.errors import InputError
from pdforecast.forecasting.training import out_of_fold
from pdforecast.studies.eligibility import Eligibility
from pdforecast.studies.omissions import usual_gap
from pdforecast.studies.trial.endpoint import Endpoint
from pdforecast.studies.trial.options import ANY, NOT_ON, TrialOptions

FEWEST_ENTRANTS = 30


def settle_endpoint(cohort: Cohort, outcome: Outcome, options: TrialOptions, eligibility: Eligibility) -> Endpoint:
    """Unless told otherwise, leave out ON examinations, which mask progression, if enough patients remain."""
    endpoint = Endpoint(outcome, (options.state or NOT_ON).lower())
    enough = len(_entry_visits(cohort, endpoint, options.months, eligibility)[0]) >= FEWEST_ENTRANTS
    return endpoint if options.state or enough else replace(endpoint, state=ANY)


def enrol(cohort: Cohort, endpoint: Endpoint, options: TrialOptions, eligibility: Eligibility) -> pd.DataFrame:
    """A row per patient, entered at the first eligible visit with the endpoint then and at the end."""
    origins, final = _entry_visits(cohort, endpoint, options.months, eligibility)
    _require_enough(len(origins), cohort, endpoint, options.months, eligibility)
    past, baseline = History(cohort, origins), endpoint.measure(cohort.visits)[origins]
    _require_progression(final - baseline, endpoint, options.months)
    forecast, rise = _forecast(cohort, origins, endpoint, options)
    table = {
        "patient_id": cohort.patients.index[past.patient],
        "entry_month": past.month,
        "earlier_visits": past.visit_count - 1,
        "baseline": baseline,
        "change": final - baseline,
        "forecast": forecast,
        "predicted_rise": rise,
    }
    # Shuffled, because enrichment takes the first of a tie, and ids often follow site or date.
    return pd.DataFrame(table).sample(frac=1, random_state=random_stream(options.seed, "ties"), ignore_index=True)


def _entry_visits(cohort: Cohort, endpoint: Endpoint, months: float, eligibility: Eligibility) -> tuple[Ints, Floats]:
    """The entry visits, and the endpoint at the end of the trial."""
    scores, eligible = endpoint.measure(cohort.visits), eligibility.visits(cohort)
    measured = np.flatnonzero(np.isfinite(scores))
    visits = replace(cohort.visits, scores=scores[:, None]).take(measured)
    pairs = horizon_pairs(replace(cohort, visits=visits), [months])
    pairs = pairs.take(eligible[measured[pairs.past.origins]])
    pairs = pairs.take(np.unique(pairs.past.patient, return_index=True)[1])
    return measured[pairs.past.origins], pairs.later.scores[:, 0]


def _forecast(cohort: Cohort, origins: Ints, endpoint: Endpoint, options: TrialOptions) -> list[Floats]:
    """Out-of-fold forecasts of the endpoint at the end, and of its rise in severity from soon after entry.

    A rise from the observed baseline would favour patients who were examined on a good day. Their scores
    rebound, but no drug slows that.
    """
    twice = np.tile(origins, 2)
    months = np.repeat([min(TRAINING_GAPS[0], options.months / 2), options.months], len(origins))
    forecast, fold = out_of_fold(
        cohort, options.model, options.seed, Pairs(History(cohort, twice), months, cohort.visits.take(twice))
    )
    soon, end = np.split(cohort.outcomes.values(forecast, endpoint.outcome), 2)
    # A fold of fast progressors is forecast from slower ones, so only differences within a fold count.
    rise = pd.Series(endpoint.outcome.sign * (end - soon))
    rise += rise.median() - rise.groupby(fold[: len(origins)]).transform("median")
    return [end, rise.round(9).to_numpy()]  # rounding errors must break no ties


def _require_enough(count: int, cohort: Cohort, endpoint: Endpoint, months: float, eligibility: Eligibility) -> None:
    if np.isnan(endpoint.measure(cohort.visits)).all():
        raise InputError(f"No visit has {endpoint}. Choose an endpoint and state that the cohort records.")
    if count < FEWEST_ENTRANTS:
        raise InputError(
            f"{count} eligible patients have {endpoint} at two visits "
            f"{months:g} ± {match_window(months):g} months apart, but {FEWEST_ENTRANTS} are needed. "
            f"Entry: {eligibility.describe(cohort)}. {usual_gap(cohort)} "
            "Choose months that suit the visit schedule, another endpoint or state, or looser criteria."
        )


def _require_progression(change: Floats, endpoint: Endpoint, months: float) -> None:
    mean, margin = change.mean(), t.isf(0.025, len(change) - 1) * change.std(ddof=1) / np.sqrt(len(change))
    if endpoint.outcome.sign * mean <= margin:
        raise InputError(
            f"{endpoint} does not clearly progress in this cohort: over {months:g} months "
            f"it changes by {mean:+.2f} {endpoint.outcome.unit} "
            f"(95% interval {mean - margin:+.2f} to {mean + margin:+.2f}) "
            f"in {len(change):,} patients, so there is nothing to slow. "
            "Try more months, or another endpoint or state."
        )
