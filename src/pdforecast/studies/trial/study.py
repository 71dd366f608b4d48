"""The trial study: the patients that each analysis needs, and what a forecast saves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.errors import InputError
from pdforecast.forecasting.forecaster import Forecaster
from pdforecast.parallel import one_blas_thread, run_all
from pdforecast.studies.eligibility import Eligibility
from pdforecast.studies.milestones.definitions import Milestone
from pdforecast.studies.trial import designs
from pdforecast.studies.trial.arms import Arms
from pdforecast.studies.trial.designs import Plan, power_curves
from pdforecast.studies.trial.endpoint import Endpoint
from pdforecast.studies.trial.entrants import STAYED
from pdforecast.studies.trial.options import TrialOptions
from pdforecast.studies.trial.placebo import Placebo
from pdforecast.studies.trial.recruitment import Recruitment
from pdforecast.studies.trial.sensitivity import (
    Step,
    as_options,
    course_table,
    early_step,
    estimand_table,
    leaver_table,
)
from pdforecast.studies.trial.sizing import EVENT_COLUMNS, Sizing

FEWEST_ENRICHED = 15
_OTHER_QUESTIONS = "Try more months or another endpoint, or give --difference."


@dataclass(frozen=True, eq=False, repr=False)
class TrialDesign:
    cohort: Cohort
    options: TrialOptions
    endpoint: Endpoint
    eligibility: Eligibility
    milestone: Milestone
    arms: Arms | None
    model: str  # the name of that behind the forecasts
    rebounds: bool
    step: Step | None
    sizes: pd.DataFrame  # a row per design; a size is infinite where its patients do not progress
    power: pd.DataFrame  # by design and patients per arm
    enrichment: pd.DataFrame  # as `sizes`, for each share of patients taken
    entrants: pd.DataFrame  # a row per patient behind the estimates
    attrition: pd.DataFrame
    course: pd.DataFrame  # a row per scheduled visit
    estimands: pd.DataFrame
    leavers: pd.DataFrame
    is_first_guess: bool = False  # the cohort is the starter's simulated one

    @property
    def share_who_left(self) -> float:
        return float((~self.entrants["follow_up"].isin(STAYED)).mean())

    @property
    def share_with_history(self) -> float:
        """Of the entrants, those who had been seen before they entered."""
        return float((self.entrants["earlier_visits"] > 0).mean())


def design_trial(cohort: Cohort, outcome: str, options: TrialOptions, forecaster: Forecaster | None) -> TrialDesign:
    recruitment = Recruitment.of(cohort, outcome, options, forecaster)
    least = _least_share(recruitment)
    placebo = recruitment.by_outcome[recruitment.outcome]
    with one_blas_thread():
        plan = Plan.of(placebo.entrants, options, recruitment.schedule, options.difference)
        if options.is_slowing:
            _require_progression(recruitment, placebo, plan)
        sizing = Sizing(recruitment, plan)
        if options.hazard_ratio:
            sizing.aim_at_hazard_ratio(options.hazard_ratio)
        plan = sizing.plan
        enriched = designs.ENRICHED._replace(share=options.enrich)
        exact = [designs.UNADJUSTED, designs.USUAL_DESIGN, designs.WITH_FORECAST, enriched]
        shares = [enriched._replace(share=tenths / 10) for tenths in range(2, 11) if tenths / 10 >= least]
        rows = run_all(sizing.row, [*exact, *sizing.simulated_designs(), *shares], "Sizing trials")
        sizes = _require_sizes(pd.DataFrame(rows[: -len(shares)]))
        return TrialDesign(
            cohort,
            options,
            placebo.entrants.endpoint,
            recruitment.eligibility,
            recruitment.milestone,
            recruitment.arms,
            forecaster.name if forecaster else str(options.model),
            placebo.rebounds,
            early_step(placebo, plan),
            sizes.reindex(columns=sizes.columns.union(EVENT_COLUMNS, sort=False)),
            power_curves(sizes, plan),
            pd.DataFrame(rows[-len(shares) :]),
            placebo.table(),
            recruitment.attrition(),
            course_table(placebo, plan, sizes["difference"][0]),
            estimand_table(recruitment, placebo, plan),
            leaver_table(placebo, plan),
        )


def _least_share(recruitment: Recruitment) -> float:
    followed, enrich = recruitment.entrants.followed, recruitment.options.enrich
    if enrich < (least := FEWEST_ENRICHED / followed):
        raise InputError(
            f"enrich is {enrich:g}, which leaves fewer than {FEWEST_ENRICHED} of the {followed} entrants who were "
            f"followed to the end. Give {np.ceil(100 * least) / 100:g} or more."
        )
    return least


def _require_sizes(sizes: pd.DataFrame) -> pd.DataFrame:
    if not np.isfinite(sizes["per_arm"][:3]).all():
        raise InputError(
            f"A difference of {sizes['difference'][0]:.2g} is too small for any trial. Give a larger effect."
        )
    return sizes


def _require_progression(recruitment: Recruitment, placebo: Placebo, plan: Plan) -> None:
    endpoint, months = placebo.entrants.endpoint, plan.options.duration
    if placebo.hides_rebound:
        raise InputError(
            f"Entry depends on a score, so part of the change in {endpoint} is a rebound, which no drug slows. Too few "
            "entrants have two later visits to tell how much. Leave that criterion out, or give --difference."
        )
    if not placebo.progresses:
        estimate, lower, upper = placebo.progression_interval()
        rebound = placebo.moments(0).mean_change[0] - estimate
        apart = f" That leaves out a rebound of {rebound:+.2f} after entry, which no drug slows." * placebo.rebounds
        others = as_options(estimand_table(recruitment, placebo, plan).query("note == ''"))
        remedy = f"It does with {' or '.join(others)}." if len(others) else _OTHER_QUESTIONS
        raise InputError(
            f"{endpoint} does not clearly progress in this cohort: over {months:g} months it changes by "
            f"{estimate:+.2f} {endpoint.outcome.unit} (95% interval {lower:+.2f} to {upper:+.2f}) in "
            f"{len(placebo.entrants):,} patients, so there is nothing to slow.{apart} {remedy}"
        )
