"""The trial study: patients needed under four designs, and what forecasts save."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdforecast.data.cohort import Cohort
from pdforecast.errors import InputError
from pdforecast.studies.eligibility import Eligibility
from pdforecast.studies.trial.designs import (
    BASELINE_ADJUSTED,
    ENRICHED,
    FORECAST_ADJUSTED,
    Design,
    four_designs,
    power_curves,
    size_designs,
)
from pdforecast.studies.trial.endpoint import Endpoint, with_endpoint
from pdforecast.studies.trial.entrants import enrol, settle_endpoint
from pdforecast.studies.trial.options import TrialOptions

FEWEST_ENRICHED = 15
LITTLE = 0.1  # a smaller share of patients saved hardly changes a trial


@dataclass(frozen=True, eq=False, repr=False)
class TrialDesign:
    cohort: Cohort
    options: TrialOptions
    endpoint: Endpoint
    eligibility: Eligibility
    sizes: pd.DataFrame  # a row per design; a size is infinite where its patients do not progress
    power: pd.DataFrame  # by design and patients per arm
    enrichment: pd.DataFrame  # as `sizes`, for each share of patients taken
    entrants: pd.DataFrame  # a row per patient behind the estimates

    @property
    def verdict(self) -> str:
        options, sizes = self.options, self.sizes.set_index("design")
        usual = sizes.loc[BASELINE_ADJUSTED]
        upper = f"{usual['per_arm_upper']:,.0f}" if np.isfinite(usual["per_arm_upper"]) else "no limit"
        return (
            f"To detect {100 * options.slowing:g}% slowing of {self.endpoint} "
            f"over {options.months:g} months with {100 * options.power:g}% power, "
            f"a baseline-adjusted trial needs "
            f"{usual['per_arm']:,.0f} patients per arm "
            f"(95% interval {usual['per_arm_lower']:,.0f} to {upper}). "
            f"{_describe_adjusting(sizes.loc[FORECAST_ADJUSTED])} "
            f"{self._describe_enriching(sizes.loc[ENRICHED], usual)}"
        )

    @property
    def share_with_history(self) -> float:
        """Of the entrants, those who had been seen before they entered."""
        return float((self.entrants["earlier_visits"] > 0).mean())

    def _describe_enriching(self, row: pd.Series, usual: pd.Series) -> str:
        rise = self.entrants["predicted_rise"]
        if (rise == rise.median()).mean() > 0.5:
            return f"The {self.options.model} model gives most patients the same worsening, so it enriches at random."
        chosen = f"the {100 * row['share']:g}% predicted to progress fastest"
        if not np.isfinite(row["per_arm"]):
            return f"Enrichment fails: {chosen} did not progress."
        if row["share"] < 1 and abs(row["mean_change"]) <= abs(usual["mean_change"]):  # a smaller trial would be luck
            places, unit = self.endpoint.outcome.decimals, self.endpoint.outcome.unit
            changes = f"{row['mean_change']:.{places}f} {unit}, against {usual['mean_change']:.{places}f} for everyone"
            return f"Enrichment fails: {chosen} changed by {changes}."
        counts = f"{row['per_arm']:,.0f} per arm, with {row['to_screen']:,.0f} to screen"
        return f"Doing so in only {chosen} {_describe_saving(row)}: {counts}."


def design_trial(cohort: Cohort, options: TrialOptions) -> TrialDesign:
    eligibility = Eligibility.parse(options.entry, options.min_motor)
    outcomes, name = with_endpoint(cohort.outcomes, options.endpoint)
    cohort = cohort.with_outcomes(outcomes)
    outcome = cohort.outcomes[name]
    endpoint = settle_endpoint(cohort, outcome, options, eligibility)
    entrants = enrol(cohort, endpoint, options, eligibility)
    least = FEWEST_ENRICHED / len(entrants)
    if options.enrich < least:
        raise InputError(
            f"enrich is {options.enrich:g}, which leaves fewer than {FEWEST_ENRICHED} of the "
            f"{len(entrants)} entrants to estimate from. Give {np.ceil(100 * least) / 100:g} or more."
        )
    sizes = size_designs(entrants, four_designs(options.enrich), options, outcome.sign)
    shares = [Design(ENRICHED, 2, tenths / 10) for tenths in range(2, 11) if tenths / 10 >= least]
    enrichment = size_designs(entrants, shares, options, outcome.sign)
    curves = power_curves(sizes, options)
    return TrialDesign(cohort, options, endpoint, eligibility, sizes, curves, enrichment, entrants)


def _describe_adjusting(row: pd.Series) -> str:
    return f"Adjusting for the forecast too {_describe_saving(row)}: {row['per_arm']:,.0f} per arm."


def _describe_saving(row: pd.Series) -> str:
    if row["saving"] <= 0:
        return "saves nothing"
    if row["saving"] < LITTLE:
        return f"saves little ({row['saving']:.0%})"
    if row["saving_lower"] <= 0:
        return f"may save {row['saving']:.0%}, but the interval includes no saving"
    return f"saves {row['saving']:.0%} ({row['saving_lower']:.0%} to {row['saving_upper']:.0%})"
